#include "dialect/wide_product.hpp"

#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "dialect/arithmetic.hpp"
#include "dialect/conversion.hpp"
#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/kernels.hpp"
#include "dialect/value_functions.hpp"

namespace weir::sql {
namespace {

using duckdb::BoundConstantExpression;
using duckdb::BoundFunctionExpression;
using duckdb::hugeint_t;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;

/// The places of a product of two bare NUMERICs, which hold that of a sum of money and a quotient.
constexpr int bare_product_scale = bare_numeric_scale + 2;
constexpr size_t scale_place = 2;
constexpr size_t rounding_place = 3;

/// Untyped literals and parameters count as bare numerics.
int places_of(const LogicalType& type) {
  uint8_t digits = 0;
  uint8_t scale = 0;
  return type.GetDecimalProperties(digits, scale) ? scale : bare_numeric_scale;
}

/// Whether its last digits come of a division or a float, and so have been rounded already.
bool is_inexact(const duckdb::Expression& operand) {
  if (operand.return_type == LogicalType::DECIMAL(max_decimal_digits, quotient_scale)) return true;
  if (operand.return_type.id() != LogicalTypeId::DECIMAL) return operand.return_type.IsFloating();
  const auto* call = dynamic_cast<const BoundFunctionExpression*>(&operand);
  if (call == nullptr) {
    const auto* cast = dynamic_cast<const duckdb::BoundCastExpression*>(&operand);
    return cast != nullptr && places_of(cast->return_type) >= quotient_scale &&
           is_inexact(*cast->child);
  }
  constexpr std::string_view carriers[] = {"+", "-", "*", wide_product_function,
                                           bare_numeric_function};
  return call->function.name == divide_function ||
         (std::ranges::contains(carriers, call->function.name) &&
          std::ranges::any_of(call->children,
                              [](const auto& child) { return is_inexact(*child); }));
}

void multiply_widely(duckdb::DataChunk& arguments, duckdb::ExpressionState&,
                     duckdb::Vector& result) {
  const auto product = [scale = places_of(result.GetType()),
                        left_scale = places_of(arguments.data[0].GetType()),
                        right_scale = places_of(arguments.data[1].GetType())](
                           hugeint_t left, hugeint_t right, bool may_round) {
    const auto units = multiply({to_native(left), left_scale}, {to_native(right), right_scale},
                                scale, may_round ? Rounding::allowed : Rounding::forbidden);
    if (units) return to_hugeint(*units);
    raise(Failure{.condition = Condition::numeric_value_out_of_range,
                  .message = fmt::format("a product does not fit in NUMERIC({}, {}) without loss",
                                         max_decimal_digits, scale),
                  .hint = "If it has too many places, put it in round(). If it is too large, cast "
                          "its operands to a NUMERIC(precision, scale) that suits them."});
  };
  const size_t count = arguments.size();
  fill(arguments, result, product, Operand<hugeint_t>(arguments.data[0], count),
       Operand<hugeint_t>(arguments.data[1], count),
       Operand<bool>(arguments.data[rounding_place], count));
}

void bind_scales(duckdb::ScalarFunction& function, BoundArguments& arguments) {
  const int left = places_of(arguments[0]->return_type);
  const int right = places_of(arguments[1]->return_type);
  const auto* given = dynamic_cast<BoundConstantExpression*>(arguments[scale_place].get());
  const int scale = given == nullptr || given->value.IsNull() ? -1 : given->value.GetValue<int>();
  if (scale < std::max(left, right) || scale > std::min(left + right, max_decimal_digits)) {
    throw duckdb::BinderException("wide_product cannot be called; write *");
  }
  function.arguments[0] = LogicalType::DECIMAL(max_decimal_digits, left);
  function.arguments[1] = LogicalType::DECIMAL(max_decimal_digits, right);
  function.SetReturnType(LogicalType::DECIMAL(max_decimal_digits, scale));
}

/// The sum of the operands' places, unless that would leave too few whole digits.
int scale_of_product(const LogicalType& left, const LogicalType& right, bool may_round) {
  const int sum = places_of(left) + places_of(right);
  const auto [fewer, more] = std::minmax({places_of(left), places_of(right)});
  if (may_round)
    return fewer >= quotient_scale ? more : std::min(sum, std::max(more, bare_numeric_scale));
  if (fewer == bare_numeric_scale) return std::max(more, bare_product_scale);
  if (sum >= 2 * quotient_scale) return more;
  if (!has_spare_places(left) && !has_spare_places(right)) return sum;
  return std::min(sum, std::max(more, max_product_scale));
}

}  // namespace

duckdb::ScalarFunction wide_product() {
  duckdb::ScalarFunction function(
      wide_product_function,
      {LogicalTypeId::DECIMAL, LogicalTypeId::DECIMAL, LogicalType::INTEGER, LogicalType::BOOLEAN},
      LogicalTypeId::DECIMAL, multiply_widely,
      [](duckdb::ClientContext&, duckdb::ScalarFunction& bound, BoundArguments& arguments) {
        bind_scales(bound, arguments);
        return duckdb::unique_ptr<duckdb::FunctionData>();
      });
  function.SetFallible();
  return function;
}

bool bind_as_wide_product(duckdb::ScalarFunction& function, BoundArguments& operands) {
  const LogicalType left = operands[0]->return_type;
  const LogicalType right = operands[1]->return_type;
  const bool may_round = is_inexact(*operands[0]) || is_inexact(*operands[1]);
  const int scale = scale_of_product(left, right, may_round);
  if (scale == places_of(left) + places_of(right)) return false;
  operands.push_back(duckdb::make_uniq<BoundConstantExpression>(duckdb::Value::INTEGER(scale)));
  operands.push_back(duckdb::make_uniq<BoundConstantExpression>(duckdb::Value::BOOLEAN(may_round)));
  function = wide_product();
  bind_scales(function, operands);
  return true;
}

void allow_rounding(duckdb::Expression& formula) {
  auto* call = dynamic_cast<BoundFunctionExpression*>(&formula);
  if (call != nullptr && call->function.name == wide_product_function) {
    call->children[rounding_place] =
        duckdb::make_uniq<BoundConstantExpression>(duckdb::Value::BOOLEAN(true));
  }
  duckdb::ExpressionIterator::EnumerateChildren(
      formula, [](duckdb::Expression& child) { allow_rounding(child); });
}

}  // namespace weir::sql
