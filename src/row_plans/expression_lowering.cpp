#include "row_plans/calls.hpp"
#include "row_plans/inputs.hpp"
#include "row_plans/lowering.hpp"
#include "row_plans/subqueries.hpp"
#include "rows/vectors.hpp"

namespace weir::row_plans {
namespace {

/// DuckDB runs a lambda's body itself, so it can have nothing that only we supply.
void check_lambda(const BoundExpression& call) {
  BoundExpression* const body = lambda_body(call);
  if (body == nullptr) return;
  visit_bound(*body, [](BoundExpression& part) {
    const auto* inner = bound_as<duckdb::BoundFunctionExpression>(part);
    if (inner != nullptr && needs_machine(*inner)) throw Unlowerable();
    check_lambda(part);
  });
}

}  // namespace

rows::ExpressionPointer Lowering::compile(const BoundExpression& expression) {
  return rows::compile(runtime_.machine.context(), expression, *this);
}

Expressions Lowering::compile_all(std::span<const BoundPointer> expressions) {
  Expressions compiled;
  for (const BoundPointer& expression : expressions) compiled.push_back(compile(*expression));
  return compiled;
}

rows::ExpressionPointer Lowering::compile_condition(const BoundExpression& condition) {
  const std::optional<ColumnId> column = column_read(condition);
  const Subquery* const query = column ? plan_.subquery(column->first) : nullptr;
  return query != nullptr ? link_subquery(*query, true) : compile(condition);
}

rows::ExpressionPointer Lowering::link(const BoundExpression& bound) {
  if (const std::optional<ColumnId> column = column_read(bound)) {
    const Subquery* const query = plan_.subquery(column->first);
    return query != nullptr ? link_subquery(*query, false) : rows::read_cell(cell_of(*column));
  }
  if (bound.GetExpressionClass() == duckdb::ExpressionClass::BOUND_SUBQUERY) throw Unlowerable();
  const auto* call = bound_as<duckdb::BoundFunctionExpression>(bound);
  if (call == nullptr) return nullptr;
  if (const Input* input = input_read(bound)) {
    if (input->cell != nullptr) return rows::read_cell(input->cell);
    return make_expression([record = *input] { return rows::to_datum(record.value()); });
  }
  check_lambda(bound);
  return needs_machine(*call) ? link_call(runtime_.machine, search_path_, *call, *this) : nullptr;
}

rows::ExpressionPointer Lowering::link_subquery(const Subquery& query, bool is_condition) {
  const Flag writing(may_write_, query.facts.may_write);
  if (query.kind == Subquery::Kind::any) return link_any(query, is_condition);
  const bool is_correlated = !query.facts.reads.empty();
  const Flag repetition(is_repeated_, is_correlated);
  OperatorPointer rows = lower(*query.plan);
  side_plans += describe("Subquery", {rows.get()});
  rows::ExpressionPointer value =
      query.kind == Subquery::Kind::exists
          ? exists(std::move(rows))
          : only_value(std::move(rows), output_cells(*query.plan).front());
  return is_correlated ? std::move(value) : once_per_run(runtime_, std::move(value));
}

rows::ExpressionPointer Lowering::link_any(const Subquery& query, bool is_condition) {
  AnyTest test;
  for (const duckdb::JoinCondition& part : query.comparisons)
    test.values.push_back(compile(*part.left));
  const duckdb::idx_t number = plan_.new_number();
  test.cells = give_cells(number, test.values.size());
  duckdb::BoundConjunctionExpression all(duckdb::ExpressionType::CONJUNCTION_AND);
  Conditions equalities;
  for (const duckdb::JoinCondition& part : query.comparisons) {
    all.children.push_back(duckdb::make_uniq<duckdb::BoundComparisonExpression>(
        part.comparison, column_reference({number, all.children.size()}, part.left->return_type),
        part.right->Copy()));
    if (part.comparison == duckdb::ExpressionType::COMPARE_EQUAL)
      equalities.push_back(all.children.back().get());
  }
  const Flag repetition(is_repeated_, true);
  if (equalities.size() == all.children.size() && !query.facts.is_volatile) {
    test.matches = lower_join(*query.plan, equalities);
    side_plans += describe("Subquery", {test.matches.get()});
    if (is_condition) return any_of(std::move(test));
    test.has_nulls = link_null_search(query);
  }
  const bool was_selective = is_selective;
  test.rows = lower_join(*query.plan);
  test.comparison = compile(all.children.size() == 1 ? *all.children[0] : all);
  if (test.has_nulls && all.children.size() == 1) {
    // They are only read for a NULL, which the first row settles.
    is_selective = was_selective;
  } else {
    side_plans += describe("Subquery", {test.rows.get()});
  }
  return any_of(std::move(test));
}

rows::ExpressionPointer Lowering::link_null_search(const Subquery& query) {
  const auto is_never_null = [this](const duckdb::JoinCondition& part) {
    const std::optional<ColumnId> column = column_read(without_widening(*part.right));
    return column && never_null_.contains(*column);
  };
  if (std::ranges::all_of(query.comparisons, is_never_null))
    return rows::constant(rows::Datum(int64_t{0}));
  if (query.comparisons.size() > 1 || !query.facts.reads.empty()) return nullptr;
  duckdb::BoundOperatorExpression is_null(duckdb::ExpressionType::OPERATOR_IS_NULL,
                                          duckdb::LogicalType::BOOLEAN);
  is_null.children.push_back(query.comparisons[0].right->Copy());
  const Flag repetition(is_repeated_, false);
  OperatorPointer rows = lower_join(*query.plan, {&is_null});
  side_plans += describe("Subquery", {rows.get()});
  return once_per_run(runtime_, exists(std::move(rows)));
}

}  // namespace weir::row_plans
