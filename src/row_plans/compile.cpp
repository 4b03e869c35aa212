#include "row_plans/compile.hpp"

#include <absl/cleanup/cleanup.h>

#include <duckdb/parser/statement/select_statement.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/query.hpp"
#include "row_plans/delegation.hpp"
#include "row_plans/lowering.hpp"
#include "row_plans/outline.hpp"

namespace weir::row_plans {
namespace {

constexpr std::string_view formula_opening = "SELECT ";

class Lowered final : public Statement {
 public:
  Lowered(std::unique_ptr<Runtime> runtime, OperatorPointer root,
          std::vector<const rows::Datum*> cells)
      : runtime_(std::move(runtime)), root_(std::move(root)), row_(runtime_->as_row(cells)) {
    if (!row_.empty()) return;
    row_ = outputs_.to = runtime_->new_cells(cells.size());
    outputs_.from = std::move(cells);
  }

  uint64_t run(const RowSink& sink) override {
    const absl::Cleanup end = [this] { runtime_->end_run(); };
    uint64_t count = 0;
    root_->produce([&] {
      outputs_.copy();
      ++count;
      return sink(row_);
    });
    return count;
  }

 private:
  const std::unique_ptr<Runtime> runtime_;
  const OperatorPointer root_;
  rows::RowView row_;
  /// Empty if the cells are already side by side.
  Carried outputs_;
};

/// A formula that has subqueries.
class RunFormula final : public rows::Expression {
 public:
  RunFormula(std::unique_ptr<Runtime> runtime, rows::ExpressionPointer value)
      : runtime_(std::move(runtime)), value_(std::move(value)) {}

  const rows::Datum& evaluate() override {
    const absl::Cleanup end = [this] { runtime_->end_run(); };
    return value_->evaluate();
  }

 private:
  const std::unique_ptr<Runtime> runtime_;
  const rows::ExpressionPointer value_;
};

rows::ExpressionPointer single_result(StatementPointer query) {
  return make_expression([query = std::move(query)] {
    std::optional<rows::Datum> value;
    query->run([&value](rows::RowView row) {
      if (value) {
        sql::raise(
            sql::refuse(sql::Condition::cardinality_violation, "query returned more than one row"));
      }
      value = row[0];
      return true;
    });
    return value.value_or(rows::Datum());
  });
}

class Compilation {
 public:
  Compilation(Machine& machine, duckdb::unique_ptr<duckdb::SQLStatement> tree,
              std::string_view text, Scope& scope)
      : machine_(machine),
        scope_(scope),
        query_(machine, std::move(tree), text, scope),
        outline_(outline_of(query_.bound)) {}

  StatementPointer statement() {
    StatementPointer statement;
    try {
      statement = lower_statement(normal_plan());
    } catch (const Unlowerable&) {
      statement = delegated();
    }
    statement->columns = outline_.columns;
    statement->is_literal = outline_.is_literal;
    statement->footprint = outline_.footprint;
    return statement;
  }

  Formula formula() {
    if (outline_.columns.size() != 1) {
      sql::raise(sql::refuse(sql::Condition::syntax_error, "query returned {} columns",
                             outline_.columns.size()));
    }
    Formula formula{.type = outline_.columns[0].type, .is_literal = outline_.is_literal[0]};
    if (!lower_bare(formula)) formula.value = single_result(statement());
    formula.footprint = std::move(outline_.footprint);
    return formula;
  }

 private:
  NormalPlan& normal_plan() {
    if (!plan_ && !query_.bound.plan) throw Unlowerable();
    if (!plan_) plan_.emplace(*query_.binder, std::move(query_.bound.plan));
    return *plan_;
  }

  Lowering start_lowering(NormalPlan& plan) {
    runtime_ = std::make_unique<Runtime>(machine_, machine_.state().allowance);
    return {*runtime_, plan, machine_.search_path(scope_), plan.facts(plan.root()).may_write};
  }

  StatementPointer lower_statement(NormalPlan& plan) {
    Lowering lowering = start_lowering(plan);
    OperatorPointer root = lowering.lower(plan.root());
    std::string text = root->text + lowering.side_plans;
    std::vector<const rows::Datum*> cells = lowering.output_cells(plan.root());
    auto statement =
        std::make_unique<Lowered>(std::move(runtime_), std::move(root), std::move(cells));
    statement->plan = std::move(text);
    statement->is_selective = lowering.is_selective;
    outline_.footprint.accesses = std::move(lowering.accesses);
    return statement;
  }

  /// False unless it is an expression alone, which needs no operators.
  bool lower_bare(Formula& formula) {
    using enum duckdb::LogicalOperatorType;
    try {
      NormalPlan& plan = normal_plan();
      Step& root = plan.root();
      if (root.type != LOGICAL_PROJECTION || root.children[0]->type != LOGICAL_DUMMY_SCAN)
        return false;
      Lowering lowering = start_lowering(plan);
      formula.value = lowering.compile(*root.expressions[0]);
      if (const Input* input = input_read(*root.expressions[0])) formula.cell = input->cell;
      outline_.footprint.accesses = std::move(lowering.accesses);
      if (!lowering.side_plans.empty())
        formula.value = std::make_unique<RunFormula>(std::move(runtime_), std::move(formula.value));
      return true;
    } catch (const Unlowerable&) {
      return false;
    }
  }

  StatementPointer delegated() {
    for (const StreamId stream : query_.streams())
      outline_.footprint.accesses.push_back({{true, stream.value}});
    StatementPointer statement = delegate(machine_, query_, scope_);
    statement->plan = describe("Ad Hoc Query");
    return statement;
  }

  Machine& machine_;
  Scope& scope_;
  BoundQuery query_;
  Outline outline_;
  std::optional<NormalPlan> plan_;
  std::unique_ptr<Runtime> runtime_;
};

duckdb::unique_ptr<duckdb::SQLStatement> tree_of(const sql::Query& query) {
  if (query.tree->type != duckdb::StatementType::SELECT_STATEMENT) {
    sql::raise(sql::refuse(sql::Condition::feature_not_supported,
                           "EXPLAIN is not supported here: only a query is"));
  }
  return query.tree->Copy();
}

}  // namespace

StatementPointer compile_query(Machine& machine, const std::string& text, Scope& scope) {
  const sql::Query query = sql::or_raise(sql::Query::parse(text));
  return sql::or_raise(sql::catching(
      [&] { return Compilation(machine, tree_of(query), query.text, scope).statement(); },
      query.text));
}

StatementPointer compile_query(Machine& machine, duckdb::unique_ptr<duckdb::SelectStatement> tree,
                               std::string_view text, Scope& scope) {
  return sql::or_raise(sql::catching(
      [&] { return Compilation(machine, std::move(tree), text, scope).statement(); }, text));
}

Formula compile_formula(Machine& machine, const std::string& text, Scope& scope) {
  sql::Outcome<Formula> formula =
      sql::Query::parse(std::string(formula_opening) + text).and_then([&](const sql::Query& query) {
        return sql::catching(
            [&] { return Compilation(machine, tree_of(query), query.text, scope).formula(); },
            query.text);
      });
  if (!formula) {
    size_t& position = formula.error().position;
    position -= std::min(position, formula_opening.size());
  }
  return sql::or_raise(std::move(formula));
}

Formula compile_formula(Machine& machine, const std::string& text, Scope& scope,
                        const rows::Type& type, rows::Assignment kind) {
  Formula formula = compile_formula(machine, text, scope);
  formula.value = rows::assign(machine.context(), std::move(formula.value), formula.type, type,
                               kind, formula.is_literal);
  if (formula.type != type) formula.cell = nullptr;
  formula.type = type;
  formula.is_literal = false;
  return formula;
}

void with_catalog(Machine& machine, const Scope& scope,
                  const std::function<void(duckdb::ClientContext&)>& work) {
  const CatalogUse use(machine, scope);
  work(machine.context());
}

}  // namespace weir::row_plans
