#pragma once

#include <absl/functional/function_ref.h>

#include <duckdb/planner/column_binding.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/logical_get.hpp>

#include "row_plans/statement.hpp"

namespace weir::sql_streams {
class KeyedTable;
}

/// Reads DuckDB's bound plans and expressions.
namespace weir::row_plans {

using BoundExpression = duckdb::Expression;
using BoundPointer = duckdb::unique_ptr<BoundExpression>;
using Step = duckdb::LogicalOperator;
using StepPointer = duckdb::unique_ptr<Step>;
/// A column of a step: the step's number, and the column's place.
using ColumnId = std::pair<duckdb::idx_t, duckdb::idx_t>;

/// Thrown for what only DuckDB can run.
struct Unlowerable {};

inline ColumnId id_of(duckdb::ColumnBinding binding) {
  return {binding.table_index, binding.column_index};
}

/// Null unless `expression` is a `Node`.
template <typename Node>
const Node* bound_as(const BoundExpression& expression) {
  return expression.GetExpressionClass() == Node::TYPE ? &expression.Cast<Node>() : nullptr;
}

[[nodiscard]] std::optional<ColumnId> column_read(const BoundExpression& expression);
[[nodiscard]] BoundPointer column_reference(ColumnId column, const duckdb::LogicalType& type);

/// Visits `expression` and all within it, but for the bodies of lambdas.
void visit_bound(BoundExpression& expression, absl::FunctionRef<void(BoundExpression&)> visit);
/// The same for each of the step's own expressions.
void visit_bound(Step& step, absl::FunctionRef<void(BoundExpression&)> visit);

/// The body of the lambda that `expression` applies, or null.
[[nodiscard]] BoundExpression* lambda_body(const BoundExpression& expression);

/// The binder makes an uncorrelated subquery a projection of an aggregate. If `step` is such a
/// projection, for that kind of subquery, these give the subquery's own plan. Otherwise null.
[[nodiscard]] StepPointer* scalar_subquery_of(Step& step);
[[nodiscard]] StepPointer* exists_subquery_of(Step& step);

/// The decimal places of an integer or a numeric. Absent for other types.
[[nodiscard]] std::optional<int> exact_scale(const duckdb::LogicalType& type);
/// `expression` without the casts around it that keep every value as it is.
[[nodiscard]] const BoundExpression& without_widening(const BoundExpression& expression);
/// The cell of the variable that `expression` equals, or null.
[[nodiscard]] const rows::Datum* variable_cell(const BoundExpression& expression);

/// Null unless `step` reads a table or a window.
[[nodiscard]] const sql_streams::KeyedTable* table_read(const Step& step);
/// The place among the table's columns of one that `scan` gives.
[[nodiscard]] std::optional<size_t> table_column(const duckdb::LogicalGet& scan, ColumnId column);

}  // namespace weir::row_plans
