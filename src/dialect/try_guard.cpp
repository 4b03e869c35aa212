#include "dialect/try_guard.hpp"

#include <duckdb/common/serializer/deserializer.hpp>
#include <duckdb/common/serializer/serializer.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>

#include "dialect/bound_amendments.hpp"
#include "dialect/system_catalog.hpp"

namespace weir::sql {
namespace {

/// A TRY that refers to its function's arguments by position.
struct GuardedTry final : duckdb::FunctionData {
  explicit GuardedTry(BoundSlot guarded) : expression(std::move(guarded)) {}

  [[nodiscard]] duckdb::unique_ptr<FunctionData> Copy() const override {
    return duckdb::make_uniq<GuardedTry>(expression->Copy());
  }
  [[nodiscard]] bool Equals(const FunctionData& other) const override {
    return expression->Equals(*other.Cast<GuardedTry>().expression);
  }

  BoundSlot expression;
};

struct TryExecutor final : duckdb::FunctionLocalState {
  TryExecutor(duckdb::ClientContext& context, const duckdb::Expression& expression)
      : executor(context, expression) {}

  duckdb::ExpressionExecutor executor;
};

duckdb::ScalarFunction try_function() {
  using Data = duckdb::unique_ptr<duckdb::FunctionData>;
  duckdb::ScalarFunction function(
      "weir_try", {}, duckdb::LogicalType::ANY,
      [](duckdb::DataChunk& arguments, duckdb::ExpressionState& state, duckdb::Vector& result) {
        duckdb::ExecuteFunctionState::GetFunctionState(state)
            ->Cast<TryExecutor>()
            .executor.ExecuteExpression(arguments, result);
      });
  function.varargs = duckdb::LogicalType::ANY;
  function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  function.bind = [](duckdb::ClientContext&, duckdb::ScalarFunction&,
                     duckdb::vector<BoundSlot>&) -> Data {
    throw duckdb::BinderException("weir_try cannot be called; write TRY");
  };
  function.init_local_state =
      [](duckdb::ExpressionState& state, const duckdb::BoundFunctionExpression&,
         duckdb::FunctionData* data) -> duckdb::unique_ptr<duckdb::FunctionLocalState> {
    return duckdb::make_uniq<TryExecutor>(state.GetContext(), *data->Cast<GuardedTry>().expression);
  };
  // Optimizers copy and compare plans by serialising them.
  constexpr duckdb::field_id_t field = 100;
  function.serialize = [](duckdb::Serializer& to,
                          const duckdb::optional_ptr<duckdb::FunctionData> data,
                          const duckdb::ScalarFunction&) {
    to.WriteProperty(field, "try", data->Cast<GuardedTry>().expression);
  };
  function.deserialize = [](duckdb::Deserializer& from, duckdb::ScalarFunction&) -> Data {
    return duckdb::make_uniq<GuardedTry>(from.ReadProperty<BoundSlot>(field, "try"));
  };
  return function;
}

void move_inputs_out(BoundSlot& expression, duckdb::vector<BoundSlot>& inputs) {
  using enum duckdb::ExpressionClass;
  const duckdb::ExpressionClass kind = expression->GetExpressionClass();
  if (kind != BOUND_COLUMN_REF && kind != BOUND_REF && kind != BOUND_PARAMETER) {
    duckdb::ExpressionIterator::EnumerateChildren(
        *expression, [&](BoundSlot& child) { move_inputs_out(child, inputs); });
    return;
  }
  BoundSlot place =
      duckdb::make_uniq<duckdb::BoundReferenceExpression>(expression->return_type, inputs.size());
  inputs.push_back(std::exchange(expression, std::move(place)));
}

void guard_try(duckdb::ClientContext& /*context*/, BoundSlot& slot) {
  if (slot->GetExpressionType() != duckdb::ExpressionType::OPERATOR_TRY) return;
  duckdb::vector<BoundSlot> inputs;
  move_inputs_out(slot, inputs);
  if (inputs.empty()) return;
  const duckdb::LogicalType type = slot->return_type;
  const std::string alias = slot->GetAlias();
  duckdb::ScalarFunction function = try_function();
  function.SetReturnType(type);
  slot = duckdb::make_uniq<duckdb::BoundFunctionExpression>(
      type, std::move(function), std::move(inputs), duckdb::make_uniq<GuardedTry>(std::move(slot)));
  slot->SetAlias(alias);
}

}  // namespace

void install_try_guard(duckdb::DatabaseInstance& database) {
  SystemCatalog(database).add(try_function());
  amend_bound<duckdb::ExpressionClass::BOUND_OPERATOR, guard_try>(database);
}

}  // namespace weir::sql
