#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_set.h>

#include <duckdb/parser/tableref/list.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/syntax.hpp"
#include "row_plans/compile.hpp"
#include "row_writes/returning.hpp"
#include "row_writes/scope_layer.hpp"
#include "row_writes/set_list.hpp"
#include "row_writes/statements.hpp"

namespace weir::row_writes {
namespace {

/// The column that follows those of each joined table.
constexpr const char* end_of_table = "?end";

/// Gives a name to each table that has none.
void name_joined_tables(duckdb::TableRef& table, std::vector<std::string>& names) {
  using enum duckdb::TableReferenceType;
  if (table.type == JOIN) {
    name_joined_tables(*table.Cast<duckdb::JoinRef>().left, names);
    return name_joined_tables(*table.Cast<duckdb::JoinRef>().right, names);
  }
  if (table.alias.empty() && table.type == BASE_TABLE) {
    return names.push_back(table.Cast<duckdb::BaseTableRef>().table_name);
  }
  if (table.alias.empty()) {
    const auto* call =
        table.type == TABLE_FUNCTION
            ? sql::as<duckdb::FunctionExpression>(*table.Cast<duckdb::TableFunctionRef>().function)
            : nullptr;
    table.alias = call != nullptr ? call->function_name : "?joined" + std::to_string(names.size());
  }
  names.push_back(table.alias);
}

/// The table is the first in FROM. Its columns go by position, as a variable may have a name of
/// theirs.
Expressions whole_row(const row_plans::Relation& relation, const std::string& name) {
  Expressions items;
  for (size_t column = 0; column < relation.visible_count; ++column) {
    items.push_back(nameless(duckdb::make_uniq<duckdb::PositionalReferenceExpression>(column + 1)));
  }
  if (relation.table->has_hidden_key) {
    items.push_back(nameless(
        duckdb::make_uniq<duckdb::ColumnRefExpression>(relation.columns.back().name, name)));
  }
  return items;
}

/// An UPDATE or a DELETE. Its query gives each old row, then the values of SET, and then, for
/// RETURNING, the rows that it was joined to.
class Modification final : public row_plans::Statement {
 public:
  Modification(row_plans::Machine& machine, const row_plans::Relation& relation, WriteTree& tree,
               std::string_view text, row_plans::Scope& scope)
      : transaction_(machine.transaction()),
        is_update_(tree.verb == Verb::update),
        is_joined_(!tree.from.empty()),
        row_width_(relation.columns.size()),
        collected_(machine) {
    command = is_update_ ? "UPDATE" : "DELETE";
    for (const tables::Index::Part& part : relation.table->indexes.front().parts)
      key_columns_.push_back(*part.column);
    std::vector<std::string> joined;
    if (!tree.returning.empty()) {
      for (const sql::TableSlot& table : tree.from) name_joined_tables(*table, joined);
    }
    check_count(joined.size(), max_joined_tables, "tables for RETURNING");
    compile_search(machine, relation, tree, text, scope, joined);
    writer_.emplace(machine, relation,
                    bit_of(is_update_ ? tables::Operation::update : tables::Operation::erase),
                    set_->columns());
    set_->need_defaults(*writer_);
    if (!tree.returning.empty()) {
      describe_returned(relation, tree, joined);
      returning_->compile(machine, relation, tree, text, scope, *this);
    }
    const auto read = std::ranges::find(query_->footprint.accesses, relation.id,
                                        &row_plans::Footprint::Access::relation);
    writer_->complete(footprint, read != query_->footprint.accesses.end()
                                     ? read->partition_key
                                     : std::vector<const rows::Datum*>());
  }

  uint64_t run(const row_plans::RowSink& sink) override {
    transaction_.check_writable(command);
    const absl::Cleanup release = [this] {
      collected_.clear();
      if (is_joined_) seen_.clear();
      writer_->release();
    };
    query_->run(keep_);
    writer_->begin();
    if (returning_) returning_->begin();
    uint64_t count = 0;
    for (rows::RowView rest = collected_.values(); !rest.empty(); rest = rest.subspan(width_)) {
      const rows::RowView old_row = rest.first(row_width_);
      if (is_update_) {
        new_row_.assign(old_row.begin(), old_row.end());
        set_->apply(rest, *writer_, new_row_);
      }
      if (!(is_update_ ? writer_->update(old_row, new_row_) : writer_->erase(old_row))) continue;
      ++count;
      if (returning_)
        returning_->send(is_update_ ? new_row_ : old_row, rest.subspan(joined_start_), sink);
    }
    writer_->end();
    return count;
  }

 private:
  void compile_search(row_plans::Machine& machine, const row_plans::Relation& relation,
                      WriteTree& tree, std::string_view text, row_plans::Scope& scope,
                      std::span<const std::string> joined) {
    Expressions items = whole_row(relation, tree.name_of(relation));
    set_.emplace(relation, tree.set, items);
    joined_start_ = items.size();
    for (const std::string& name : joined) {
      items.push_back(duckdb::make_uniq<duckdb::StarExpression>(name));
      items.push_back(sql::text_constant(""));
      items.back()->SetAlias(end_of_table);
    }
    ScopeLayer layer(scope);
    query_ = row_plans::compile_query(
        machine, tree.select(std::move(items), tree.take_joined(relation), std::move(tree.where)),
        text, layer);
    if (joined.empty()) check_width(*query_, joined_start_);
    width_ = query_->columns.size();
    set_->convert_from(machine, *query_);
    footprint.add(query_->footprint);
    is_selective = query_->is_selective;
    plan = plan_of(is_update_ ? "Update" : "Delete", relation, query_.get());
  }

  void describe_returned(const row_plans::Relation& relation, const WriteTree& tree,
                         std::span<const std::string> joined) {
    returning_.emplace().add_table(
        tree.name_of(relation),
        {relation.columns.begin(), relation.columns.begin() + relation.visible_count});
    auto first = query_->columns.begin() + joined_start_;
    for (const std::string& name : joined) {
      const auto end =
          std::ranges::find(first, query_->columns.end(), end_of_table, &rows::Field::name);
      returning_->add_table(name, {first, end});
      first = end + 1;
    }
  }

  /// A join can give a row several times, and so can a function that returns a set. The first
  /// counts.
  bool is_repeat(rows::RowView row) {
    if (is_joined_)
      return !seen_.emplace(writer_->storage().identity_of(row.first(row_width_))).second;
    const rows::RowView kept = collected_.values();
    return !kept.empty() && std::ranges::all_of(key_columns_, [&](size_t column) {
      return rows::compare(kept.last(width_)[column], row[column]) == 0;
    });
  }

  tables::Transaction& transaction_;
  const bool is_update_;
  const bool is_joined_;
  const size_t row_width_;
  size_t joined_start_ = 0;
  size_t width_ = 0;
  std::vector<size_t> key_columns_;

  row_plans::StatementPointer query_;
  std::optional<SetList> set_;
  std::optional<TableWriter> writer_;
  std::optional<Returning> returning_;

  RowBuffer collected_;
  absl::flat_hash_set<Bytes> seen_;
  const row_plans::RowSink keep_ = [this](rows::RowView row) {
    if (!is_repeat(row)) collected_.add(row);
    return true;
  };
  rows::Row new_row_;
};

}  // namespace

row_plans::StatementPointer compile_modification(row_plans::Machine& machine,
                                                 const row_plans::Relation& relation,
                                                 WriteTree& tree, std::string_view text,
                                                 row_plans::Scope& scope) {
  if (relation.table) return std::make_unique<Modification>(machine, relation, tree, text, scope);
  if (tree.verb == Verb::update) {
    sql::raise(sql::Failure{sql::Condition::feature_not_supported,
                            R"(cannot update stream ")" + relation.name + '"',
                            "A stream only appends. Use a table, or a stream made WITH (key = ..., "
                            "compact = true), in which an INSERT replaces the row with its key."});
  }
  sql::raise(sql::Failure{sql::Condition::feature_not_supported,
                          R"(cannot delete from stream ")" + relation.name + R"(" here)",
                          "DELETE on a stream is erasure, which must be a statement of its own."});
}

}  // namespace weir::row_writes
