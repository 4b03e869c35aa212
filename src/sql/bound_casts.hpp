#pragma once

#include <duckdb/function/lambda_functions.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/planner/bound_statement.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/planner_extension.hpp>

namespace weir::sql {

using BoundSlot = duckdb::unique_ptr<duckdb::Expression>;
using CastAmender = void (*)(duckdb::ClientContext&, BoundSlot& cast);

inline void amend_casts(duckdb::ClientContext& context, BoundSlot& expression, CastAmender amend) {
  duckdb::ExpressionIterator::EnumerateChildren(
      *expression, [&](BoundSlot& child) { amend_casts(context, child, amend); });
  if (auto* call = dynamic_cast<duckdb::BoundFunctionExpression*>(expression.get())) {
    // The body of a lambda is not among the children.
    auto* lambda = dynamic_cast<duckdb::ListLambdaBindData*>(call->bind_info.get());
    if (lambda != nullptr && lambda->lambda_expr) amend_casts(context, lambda->lambda_expr, amend);
  }
  if (expression->GetExpressionClass() == duckdb::ExpressionClass::BOUND_CAST)
    amend(context, expression);
}

inline void amend_casts(duckdb::ClientContext& context, duckdb::LogicalOperator& step,
                        CastAmender amend) {
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(
      step, [&](BoundSlot* expression) { amend_casts(context, *expression, amend); });
  for (const auto& child : step.children) amend_casts(context, *child, amend);
}

/// Has `Amend` see each cast of every plan, written or implied, once its types are known.
template <CastAmender Amend>
void amend_bound_casts(duckdb::DatabaseInstance& database) {
  duckdb::PlannerExtension extension;
  extension.post_bind_function = [](duckdb::PlannerExtensionInput& input,
                                    duckdb::BoundStatement& bound) {
    if (bound.plan) amend_casts(input.context, *bound.plan, Amend);
  };
  duckdb::PlannerExtension::Register(database.config, extension);
}

}  // namespace weir::sql
