#include <absl/cleanup/cleanup.h>

#include <numeric>

#include "dialect/duckdb_errors.hpp"
#include "row_writes/inserter.hpp"
#include "row_writes/returning.hpp"
#include "row_writes/row_source.hpp"
#include "row_writes/scope_layer.hpp"
#include "row_writes/statements.hpp"
#include "row_writes/stream_intake.hpp"
#include "row_writes/table_intake.hpp"
#include "row_writes/violations.hpp"
#include "sql_streams/stream_target.hpp"

namespace weir::row_writes {
namespace {

std::vector<size_t> given_columns(const row_plans::Relation& relation, const WriteTree& tree,
                                  size_t width) {
  std::vector<size_t> given(tree.columns.empty() ? std::min(width, relation.visible_count) : 0);
  std::ranges::iota(given, 0);
  for (const std::string& name : tree.columns) given.push_back(column_named(relation, name));
  if (given.size() == width) return given;
  sql::raise(sql::refuse(sql::Condition::syntax_error, "INSERT has more {}",
                         given.size() < width ? "expressions than target columns"
                                              : "target columns than expressions"));
}

/// `*` leaves out the system columns that a stream was given.
std::vector<rows::Field> returnable(const row_plans::Relation& relation, const Intake& intake,
                                    const WriteTree& tree) {
  std::vector<rows::Field> fields = intake.fields;
  const auto is_named = [&](const std::string& name) {
    return std::ranges::any_of(tree.returning, [&](const sql::ExpressionSlot& item) {
      return sql::to_lower(item->ToString()).contains(name);
    });
  };
  while (fields.size() > std::max<size_t>(relation.columns.size(), 1) &&
         fields.back().name.starts_with('_') && !is_named(fields.back().name)) {
    fields.pop_back();
  }
  return fields;
}

class Insertion final : public row_plans::Statement {
 public:
  Insertion(row_plans::Machine& machine, const row_plans::Relation& relation, WriteTree& tree,
            std::string_view text, row_plans::Scope& scope)
      : transaction_(machine.transaction()), source_(machine, tree, text, scope) {
    command = "INSERT";
    const bool upserts = tree.on_conflict != WriteTree::OnConflict::fail;
    if (relation.table) {
      std::vector<size_t> given = given_columns(relation, tree, source_.width());
      intake_ = std::make_unique<TableIntake>(
          machine, relation, std::move(given), tree.clauses.overriding,
          upserts ? std::make_unique<Upsert>(machine, relation, tree, text, scope,
                                             source_.has_one_row())
                  : nullptr);
    } else if (upserts) {
      sql::raise(sql::refusal_of_conflict_clause());
    } else {
      intake_ = make_stream_intake(machine, relation, tree.columns, source_.width());
    }
    const row_plans::Statement* const query = source_.query();
    if (query != nullptr) footprint.add(query->footprint);
    is_selective = query == nullptr || query->is_selective;
    plan = plan_of("Insert", relation, query);
    source_.connect(*intake_, footprint);
    if (tree.returning.empty()) return;
    returning_.emplace().add_table(tree.name_of(relation), returnable(relation, *intake_, tree));
    returning_->compile(machine, relation, tree, text, scope, *this);
  }

  uint64_t run(const row_plans::RowSink& sink) override {
    transaction_.check_writable(command);
    const absl::Cleanup release = [this] {
      source_.release();
      intake_->release();
    };
    const size_t count = source_.collect();
    intake_->begin();
    if (returning_) returning_->begin();
    uint64_t written_count = 0;
    for (size_t row = 0; row < count; ++row) {
      source_.fill(row, *intake_);
      const std::optional<rows::RowView> written = intake_->add();
      if (!written) continue;
      ++written_count;
      if (returning_) returning_->send(*written, {}, sink);
    }
    intake_->end();
    return written_count;
  }

 private:
  tables::Transaction& transaction_;
  RowSource source_;
  std::unique_ptr<Intake> intake_;
  std::optional<Returning> returning_;
};

}  // namespace

row_plans::StatementPointer compile_insert(row_plans::Machine& machine,
                                           const row_plans::Relation& relation, WriteTree& tree,
                                           std::string_view text, row_plans::Scope& scope) {
  return std::make_unique<Insertion>(machine, relation, tree, text, scope);
}

struct Inserter::State {
  tables::Transaction& transaction;
  std::unique_ptr<Intake> intake;
  std::vector<Conversion> conversions;
};

Inserter::Inserter(row_plans::Machine& machine, const row_plans::Relation& relation,
                   std::vector<size_t> given)
    : state_(std::make_unique<State>(machine.transaction())) {
  check_is_writable(machine, relation);
  std::unique_ptr<Intake>& intake = state_->intake;
  if (relation.table) {
    intake = std::make_unique<TableIntake>(machine, relation, given,
                                           InsertClauses::Overriding::system_value);
  } else {
    std::vector<std::string> names;
    names.reserve(given.size());
    for (const size_t column : given) names.push_back(relation.keys[column]);
    intake = make_stream_intake(machine, relation, names, names.size());
  }
  for (size_t place = 0; place < given.size(); ++place) {
    const rows::Type type = rows::Type::of(relation.columns[given[place]].type.logical);
    state_->conversions.push_back(intake->conversion(place, {type}).value());
  }
  row_plans::Footprint footprint;
  intake->complete(footprint, std::vector<const rows::Datum*>(given.size()));
}

Inserter::~Inserter() = default;

void Inserter::begin() {
  state_->transaction.check_writable("INSERT");
  state_->intake->release();
  state_->intake->begin();
}

bool Inserter::add(rows::RowView values) {
  for (size_t place = 0; place < values.size(); ++place) {
    state_->intake->cell(place) = state_->conversions[place](values[place]);
  }
  return state_->intake->add().has_value();
}

void Inserter::end() {
  state_->intake->end();
  state_->intake->release();
}

}  // namespace weir::row_writes
