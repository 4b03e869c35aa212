#include "dialect/scalar.hpp"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/planner.hpp>

#include "dialect/conversion.hpp"
#include "dialect/dialect.hpp"
#include "dialect/duckdb_errors.hpp"

namespace weir::sql {
namespace {

/// A function may evaluate an argument as it binds, and so keep a time that has passed.
bool outlasts_transaction(const duckdb::Expression& expression) {
  switch (expression.GetExpressionClass()) {
    using enum duckdb::ExpressionClass;
    case BOUND_CAST:
      return outlasts_transaction(*expression.Cast<duckdb::BoundCastExpression>().child);
    case BOUND_FUNCTION:
      return expression.Cast<duckdb::BoundFunctionExpression>().children.empty();
    default:
      return expression.GetExpressionClass() == BOUND_CONSTANT;
  }
}

}  // namespace

Scalar::Scalar(Query query) : query_(std::move(query)) {}

Scalar::~Scalar() = default;

void Scalar::bind(duckdb::ClientContext& context, uint64_t epoch, std::span<const Type> types,
                  std::span<const Argument> arguments) {
  if (bound_ && query_.parameter_count == 0 && (epoch == epoch_ || outlasts_transaction(*bound_))) {
    return;
  }
  duckdb::Planner planner(context);
  for (const auto& [name, place] : query_.tree->named_param_map) {
    const size_t index = std::stoul(name) - 1;
    planner.parameter_data.emplace(
        name, duckdb::BoundParameterData(to_value(context, types[index], arguments[index])));
  }
  auto tree = query_.tree->Copy();
  adapt(*tree, query_.text);
  planner.CreatePlan(std::move(tree));
  using enum duckdb::LogicalOperatorType;
  if (!planner.plan || planner.plan->type != LOGICAL_PROJECTION ||
      planner.plan->children.front()->type != LOGICAL_DUMMY_SCAN) {
    raise(refuse(Condition::feature_not_supported,
                 "aggregates, windows and functions that give rows are not supported in VALUES or "
                 "a DEFAULT; use INSERT with SELECT"));
  }
  bound_.reset(planner.plan->expressions.front().release());
  epoch_ = epoch;
}

duckdb::Vector Scalar::evaluate(duckdb::ClientContext& context, size_t count) const {
  duckdb::DataChunk rows;
  rows.SetCardinality(count);
  duckdb::Vector values(bound_->return_type);
  duckdb::ExpressionExecutor(context, *bound_).ExecuteExpression(rows, values);
  return values;
}

}  // namespace weir::sql
