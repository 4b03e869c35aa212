#include "dialect/marked_inequalities.hpp"

#include <algorithm>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>

#include "dialect/bound_amendments.hpp"

namespace weir::sql {
namespace {

using duckdb::ExpressionType;
using duckdb::LogicalOperatorType;

void hide_inequalities(duckdb::LogicalOperator& step) {
  for (const auto& child : step.children) hide_inequalities(*child);
  if (step.type != LogicalOperatorType::LOGICAL_FILTER) return;
  for (BoundSlot& condition : step.expressions) {
    if (condition->type != ExpressionType::COMPARE_NOTEQUAL) continue;
    auto hidden = duckdb::make_uniq<duckdb::BoundOperatorExpression>(
        ExpressionType::OPERATOR_COALESCE, duckdb::LogicalType::BOOLEAN);
    hidden->children.push_back(std::move(condition));
    hidden->children.push_back(
        duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value::BOOLEAN(false)));
    condition = std::move(hidden);
  }
}

/// Whether the condition is the join's mark, or its negation.
bool is_mark(const duckdb::Expression& condition, const duckdb::LogicalComparisonJoin& join) {
  if (condition.type == ExpressionType::OPERATOR_NOT)
    return is_mark(*condition.Cast<duckdb::BoundOperatorExpression>().children[0], join);
  return condition.type == ExpressionType::BOUND_COLUMN_REF &&
         condition.Cast<duckdb::BoundColumnRefExpression>().binding.table_index == join.mark_index;
}

/// `conditions` are those of the nearest filter above.
void guard_below(duckdb::LogicalOperator& step, std::span<const BoundSlot> conditions) {
  if (step.type == LogicalOperatorType::LOGICAL_FILTER) conditions = step.expressions;
  for (const auto& child : step.children) guard_below(*child, conditions);
  if (step.type != LogicalOperatorType::LOGICAL_DELIM_JOIN) return;
  const auto& join = step.Cast<duckdb::LogicalComparisonJoin>();
  if (join.join_type == duckdb::JoinType::MARK &&
      std::ranges::none_of(conditions, [&](const BoundSlot& one) { return is_mark(*one, join); }))
    hide_inequalities(*step.children[1]);
}

}  // namespace

void guard_marked_inequalities(duckdb::LogicalOperator& plan) { guard_below(plan, {}); }

}  // namespace weir::sql
