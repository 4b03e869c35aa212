#include "dialect/asof_nulls.hpp"

#include <algorithm>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_operator_expression.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>

namespace weir::sql {

void keep_null_times_unmatched(duckdb::LogicalOperator& plan) {
  using enum duckdb::ExpressionType;
  for (const auto& child : plan.children) keep_null_times_unmatched(*child);
  if (plan.type != duckdb::LogicalOperatorType::LOGICAL_ASOF_JOIN) return;
  auto& conditions = plan.Cast<duckdb::LogicalComparisonJoin>().conditions;
  const auto by_time = std::ranges::find_if(conditions, [](const duckdb::JoinCondition& one) {
    return one.comparison != COMPARE_EQUAL && one.comparison != COMPARE_NOT_DISTINCT_FROM;
  });
  if (by_time == conditions.end()) return;
  auto has_time = duckdb::make_uniq<duckdb::BoundOperatorExpression>(OPERATOR_IS_NOT_NULL,
                                                                     duckdb::LogicalType::BOOLEAN);
  has_time->children.push_back(by_time->left->Copy());
  duckdb::JoinCondition guard;
  guard.left = std::move(has_time);
  guard.right = duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value::BOOLEAN(true));
  guard.comparison = COMPARE_EQUAL;
  conditions.insert(by_time, std::move(guard));
}

}  // namespace weir::sql
