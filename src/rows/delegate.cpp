#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "dialect/duckdb_errors.hpp"
#include "rows/nodes.hpp"
#include "rows/vectors.hpp"

namespace weir::rows {
namespace {

using BoundPointer = duckdb::unique_ptr<duckdb::Expression>;

/// DuckDB's `Copy` would copy the children too, which a subquery does not allow.
BoundPointer with_children(const duckdb::Expression& bound, duckdb::vector<BoundPointer> children) {
  if (bound.GetExpressionClass() == duckdb::ExpressionClass::BOUND_CAST) {
    const auto& cast = bound.Cast<duckdb::BoundCastExpression>();
    return duckdb::make_uniq<duckdb::BoundCastExpression>(std::move(children[0]), cast.return_type,
                                                          cast.bound_cast.Copy(), cast.try_cast);
  }
  if (bound.GetExpressionClass() != duckdb::ExpressionClass::BOUND_FUNCTION) {
    sql::raise(sql::refuse(sql::Condition::feature_not_supported, "{:.100} is not supported here",
                           bound.ToString()));
  }
  const auto& call = bound.Cast<duckdb::BoundFunctionExpression>();
  return duckdb::make_uniq<duckdb::BoundFunctionExpression>(
      call.return_type, call.function, std::move(children),
      call.bind_info ? call.bind_info->Copy() : nullptr, call.is_operator);
}

}  // namespace

struct Delegate::State {
  duckdb::ClientContext& context;
  BoundPointer expression;
  /// The children that are not constants, and their types.
  std::vector<size_t> places;
  duckdb::vector<duckdb::LogicalType> types;
  /// It takes tens of kilobytes, and most delegates are never called.
  std::unique_ptr<duckdb::ExpressionExecutor> executor;
  duckdb::DataChunk input;
  duckdb::DataChunk output;
  Datum result;
};

Delegate::Delegate(duckdb::ClientContext& context, const duckdb::Expression& bound, Inputs& inputs)
    : state_(std::make_unique<State>(context)) {
  duckdb::vector<BoundPointer> children;
  duckdb::ExpressionIterator::EnumerateChildren(bound, [&](const duckdb::Expression& child) {
    const size_t place = children.size();
    if (inputs[place].is_constant()) {
      children.push_back(duckdb::make_uniq<duckdb::BoundConstantExpression>(
          to_value(inputs[place].get(), child.return_type)));
      children.back()->return_type = child.return_type;
    } else {
      children.push_back(duckdb::make_uniq<duckdb::BoundReferenceExpression>(
          child.return_type, state_->places.size()));
      state_->places.push_back(place);
      state_->types.push_back(child.return_type);
    }
  });
  state_->expression = with_children(bound, std::move(children));
}

Delegate::Delegate(Delegate&&) noexcept = default;
Delegate::~Delegate() = default;

const Datum& Delegate::call(const Datum* const* arguments) {
  State& state = *state_;
  if (!state.executor) {
    auto executor = std::make_unique<duckdb::ExpressionExecutor>(state.context, *state.expression);
    if (!state.types.empty()) state.input.Initialize(state.context, state.types, 1);
    state.output.Initialize(state.context, {state.expression->return_type});
    state.executor = std::move(executor);
  }
  state.input.Reset();
  state.output.Reset();
  for (size_t column = 0; column < state.places.size(); ++column) {
    write(*arguments[state.places[column]], state.input.data[column], 0);
  }
  state.input.SetCardinality(1);
  duckdb::Vector& output = state.output.data[0];
  state.executor->ExecuteExpression(state.input, output);
  if (output.GetVectorType() != duckdb::VectorType::CONSTANT_VECTOR) output.Flatten(1);
  return state.result = read(output, 0);
}

}  // namespace weir::rows
