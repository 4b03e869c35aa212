#include <fmt/format.h>

#include "dialect/duckdb_errors.hpp"
#include "dialect/embedded_query.hpp"
#include "row_writes/statements.hpp"
#include "row_writes/table_writer.hpp"
#include "row_writes/violations.hpp"
#include "sql_streams/keyed_table.hpp"

namespace weir::row_writes {
namespace {

/// A table with more rows is given new spaces, which makes everybody compile again.
constexpr uint64_t max_erased_rows = 10'000;

class Truncation final : public row_plans::Statement {
 public:
  Truncation(row_plans::Machine& machine, std::string_view text, row_plans::Scope& scope)
      : machine_(machine) {
    command = "TRUNCATE TABLE";
    sql::TokenReader tokens(text);
    tokens.advance();
    tokens.accept("table");
    do {
      const std::optional<Destination> name = read_destination(tokens);
      if (!name) sql::raise(tokens.unexpected_token());
      tokens.accept("*");
      add(row_plans::find_relation(machine, name->schema, name->name, scope));
    } while (tokens.accept(","));
    restarts_ = !tokens.accept("continue identity") && tokens.accept("restart identity");
    const bool cascades = !tokens.accept("restrict") && tokens.accept("cascade");
    tokens.accept(";");
    sql::or_raise(sql::expect_end(tokens));
    named_count_ = targets_.size();
    for (size_t done = 0; done != targets_.size();) add_children(*targets_[done++].table, cascades);
  }

  uint64_t run(const row_plans::RowSink& /*sink*/) override {
    transaction_.check_writable(command);
    // What is running has been compiled for the sequences and the spaces that there are.
    const bool may_redefine = !transaction_.is_nested();
    if (restarts_ && !may_redefine) {
      sql::raise(sql::Failure{sql::Condition::feature_not_supported,
                              "RESTART IDENTITY is not supported within a routine",
                              "Call setval after TRUNCATE."});
    }
    for (size_t index = named_count_; index < targets_.size() && transaction_.surroundings.notify;
         ++index) {
      transaction_.surroundings.notify(
          {sql::Condition::successful_completion,
           fmt::format(R"(truncate cascades to table "{}")", targets_[index].table->name)});
    }
    bool has_triggers = false;
    for (const Target& target : targets_) {
      if (target.reactions) target.reactions->begin();
      has_triggers |= target.reactions != nullptr;
    }
    for (const Target& target : targets_) {
      if (may_redefine && !has_triggers && !target.table->published_as && !target.table->capture &&
          is_large(*target.table)) {
        replace_spaces(*target.table);
      } else {
        target.storage->erase_all();
      }
    }
    for (const Target& target : targets_) {
      if (target.reactions) target.reactions->end();
    }
    if (restarts_) restart_sequences();
    return 0;
  }

 private:
  struct Target {
    tables::TableHandle table;
    std::unique_ptr<Storage> storage;
    std::unique_ptr<row_plans::Reactions> reactions;
  };

  [[nodiscard]] bool has(tables::ObjectId id) const {
    return std::ranges::any_of(targets_,
                               [&](const Target& target) { return target.table->id == id; });
  }

  void add(const row_plans::Relation& relation) {
    if (!relation.table) {
      sql::raise(sql::Failure{sql::Condition::feature_not_supported,
                              fmt::format(R"(cannot truncate stream "{}")", relation.name),
                              "DELETE erases a stream's records."});
    }
    check_is_writable(machine_, relation);
    if (has(relation.table->id)) return;
    const tables::Operations operation = bit_of(tables::Operation::truncate);
    targets_.push_back({relation.table, std::make_unique<Storage>(machine_, relation.table),
                        machine_.linkage().reactions(relation, operation, {})});
    footprint.accesses.push_back({relation.id, operation});
    plan += plan_of("Truncate", relation, nullptr);
  }

  void add_children(const tables::Table& parent, bool cascades) {
    for (const auto& [id, child] : transaction_.definitions()->tables) {
      if (!std::ranges::contains(child->foreign_keys, parent.id, &tables::ForeignKey::parent) ||
          has(id))
        continue;
      if (!cascades) {
        sql::raise(sql::Failure{
            .condition = sql::Condition::feature_not_supported,
            .message = "cannot truncate a table referenced in a foreign key constraint",
            .hint = fmt::format(R"(Truncate table "{}" with it, or add CASCADE.)", child->name),
            .detail = fmt::format(R"(Table "{}" references "{}".)", child->name, parent.name)});
      }
      add(row_plans::find_relation(machine_, child->relation()));
    }
  }

  [[nodiscard]] bool is_large(const tables::Table& table) const {
    const state::Store& store = transaction_.database().store();
    return sql_streams::size_of(store, table, table.indexes.front().space).keys > max_erased_rows;
  }

  void replace_spaces(const tables::Table& table) {
    auto emptied = std::make_shared<tables::Table>(table);
    for (tables::Index& index : emptied->indexes) index.space = transaction_.database().new_id();
    auto definitions = std::make_shared<tables::Definitions>(*transaction_.definitions());
    definitions->tables[table.id] = std::move(emptied);
    transaction_.redefine(std::move(definitions));
  }

  /// A new id has a new counter, and a rollback brings back the old.
  void restart_sequences() {
    const tables::DefinitionsHandle before = transaction_.definitions();
    auto definitions = std::make_shared<tables::Definitions>(*before);
    bool has_changed = false;
    for (const auto& [id, sequence] : before->sequences) {
      if (!sequence->owner || !has(*sequence->owner)) continue;
      auto restarted = std::make_shared<tables::Sequence>(*sequence);
      restarted->id = transaction_.database().new_id();
      definitions->sequences.erase(id);
      definitions->sequences[restarted->id] = restarted;
      has_changed = true;
    }
    if (has_changed) transaction_.redefine(std::move(definitions));
  }

  row_plans::Machine& machine_;
  tables::Transaction& transaction_ = machine_.transaction();
  std::vector<Target> targets_;
  /// The others are there by CASCADE.
  size_t named_count_ = 0;
  bool restarts_ = false;
};

}  // namespace

row_plans::StatementPointer compile_truncate(row_plans::Machine& machine, std::string_view text,
                                             row_plans::Scope& scope) {
  return std::make_unique<Truncation>(machine, text, scope);
}

}  // namespace weir::row_writes
