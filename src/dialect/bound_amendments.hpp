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
using Amender = void (*)(duckdb::ClientContext&, BoundSlot&);

inline void amend_all(duckdb::ClientContext& context, BoundSlot& expression,
                      duckdb::ExpressionClass kind, Amender amend) {
  duckdb::ExpressionIterator::EnumerateChildren(
      *expression, [&](BoundSlot& child) { amend_all(context, child, kind, amend); });
  if (auto* call = dynamic_cast<duckdb::BoundFunctionExpression*>(expression.get())) {
    // The body of a lambda is not among the children.
    auto* lambda = dynamic_cast<duckdb::ListLambdaBindData*>(call->bind_info.get());
    if (lambda != nullptr && lambda->lambda_expr)
      amend_all(context, lambda->lambda_expr, kind, amend);
  }
  if (expression->GetExpressionClass() == kind) amend(context, expression);
}

inline void amend_all(duckdb::ClientContext& context, duckdb::LogicalOperator& step,
                      duckdb::ExpressionClass kind, Amender amend) {
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(
      step, [&](BoundSlot* expression) { amend_all(context, *expression, kind, amend); });
  for (const auto& child : step.children) amend_all(context, *child, kind, amend);
}

/// Has `Amend` see each expression of that kind in every plan, written or implied, once its types
/// are known.
template <duckdb::ExpressionClass Kind, Amender Amend>
void amend_bound(duckdb::DatabaseInstance& database) {
  duckdb::PlannerExtension extension;
  extension.post_bind_function = [](duckdb::PlannerExtensionInput& input,
                                    duckdb::BoundStatement& bound) {
    if (bound.plan) amend_all(input.context, *bound.plan, Kind, Amend);
  };
  duckdb::PlannerExtension::Register(database.config, extension);
}

}  // namespace weir::sql
