#include "row_plans/bound_tree.hpp"

#include <duckdb/function/lambda_functions.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>

#include "row_plans/inputs.hpp"
#include "sql_streams/keyed_table.hpp"

namespace weir::row_plans {
namespace {

/// The input of the aggregate under `step`, if the binder made that with so many functions.
StepPointer* under_implied_aggregate(Step& step, size_t function_count) {
  if (step.type != duckdb::LogicalOperatorType::LOGICAL_PROJECTION) return nullptr;
  auto* aggregate = dynamic_cast<duckdb::LogicalAggregate*>(step.children[0].get());
  // For one that was written, the binder numbers the groups first.
  const bool is_implied = aggregate != nullptr &&
                          aggregate->group_index > aggregate->aggregate_index &&
                          aggregate->expressions.size() == function_count;
  return is_implied ? aggregate->children.data() : nullptr;
}

}  // namespace

std::optional<ColumnId> column_read(const BoundExpression& expression) {
  const auto* column = bound_as<duckdb::BoundColumnRefExpression>(expression);
  return column != nullptr ? std::optional(id_of(column->binding)) : std::nullopt;
}

BoundPointer column_reference(ColumnId column, const duckdb::LogicalType& type) {
  return duckdb::make_uniq<duckdb::BoundColumnRefExpression>(
      type, duckdb::ColumnBinding(column.first, column.second));
}

void visit_bound(BoundExpression& expression, absl::FunctionRef<void(BoundExpression&)> visit) {
  visit(expression);
  duckdb::ExpressionIterator::EnumerateChildren(
      expression, [&](BoundPointer& part) { visit_bound(*part, visit); });
}

void visit_bound(Step& step, absl::FunctionRef<void(BoundExpression&)> visit) {
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(
      step, [&](BoundPointer* expression) { visit_bound(**expression, visit); });
}

BoundExpression* lambda_body(const BoundExpression& expression) {
  const auto* call = bound_as<duckdb::BoundFunctionExpression>(expression);
  const auto* lambda =
      call != nullptr ? dynamic_cast<duckdb::ListLambdaBindData*>(call->bind_info.get()) : nullptr;
  return lambda != nullptr ? lambda->lambda_expr.get() : nullptr;
}

StepPointer* scalar_subquery_of(Step& step) { return under_implied_aggregate(step, 2); }

StepPointer* exists_subquery_of(Step& step) {
  StepPointer* const limit = under_implied_aggregate(step, 1);
  return limit != nullptr ? (*limit)->children.data() : nullptr;
}

std::optional<int> exact_scale(const duckdb::LogicalType& type) {
  if (type.id() == duckdb::LogicalTypeId::DECIMAL) return duckdb::DecimalType::GetScale(type);
  if (type.IsIntegral() && type.IsSigned()) return 0;
  return std::nullopt;
}

const BoundExpression& without_widening(const BoundExpression& expression) {
  const BoundExpression* inner = &expression;
  while (const auto* cast = bound_as<duckdb::BoundCastExpression>(*inner)) {
    const std::optional<int> from = exact_scale(cast->child->return_type);
    const std::optional<int> to = exact_scale(cast->return_type);
    if (cast->try_cast || !from || !to || *from > *to) break;
    inner = cast->child.get();
  }
  return *inner;
}

const rows::Datum* variable_cell(const BoundExpression& expression) {
  const Input* const input = input_read(without_widening(expression));
  return input != nullptr ? input->cell : nullptr;
}

const sql_streams::KeyedTable* table_read(const Step& step) {
  if (step.type != duckdb::LogicalOperatorType::LOGICAL_GET) return nullptr;
  return sql_streams::KeyedTable::scanned_by(step.Cast<duckdb::LogicalGet>().bind_data.get());
}

std::optional<size_t> table_column(const duckdb::LogicalGet& scan, ColumnId column) {
  const auto& ids = scan.GetColumnIds();
  if (column.first != scan.table_index || column.second >= ids.size()) return std::nullopt;
  return table_read(scan)->column_of(ids[column.second].GetPrimaryIndex());
}

}  // namespace weir::row_plans
