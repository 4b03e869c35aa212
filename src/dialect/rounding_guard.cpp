#include <duckdb/function/function_binder.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>

#include "dialect/arithmetic.hpp"
#include "dialect/bound_amendments.hpp"
#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/kernels.hpp"
#include "dialect/system_catalog.hpp"
#include "dialect/value_functions.hpp"

namespace weir::sql {
namespace {

using duckdb::DecimalType;
using duckdb::Expression;
using duckdb::hugeint_t;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using Arguments = duckdb::vector<duckdb::unique_ptr<Expression>>;

void check_places(duckdb::DataChunk& arguments, duckdb::ExpressionState&, duckdb::Vector& result) {
  const int scale = DecimalType::GetScale(result.GetType());
  const auto check = [=](hugeint_t units, int32_t places) {
    if (Decimal{to_native(units), scale}.trimmed().scale <= places) return units;
    raise(refuse(Condition::numeric_value_out_of_range,
                 "two numerics together need over {} digits, and one would be rounded to {} "
                 "places; cast both to one NUMERIC(precision, scale)",
                 max_decimal_digits, places));
  };
  fill(arguments, result, check, Operand<hugeint_t>(arguments.data[0], arguments.size()),
       Operand<int32_t>(arguments.data[1], arguments.size()));
}

/// Passes a decimal through, unless it has more places than the second argument says.
duckdb::ScalarFunction places_check() {
  duckdb::ScalarFunction function("check_places", {LogicalTypeId::DECIMAL, LogicalType::INTEGER},
                                  LogicalTypeId::DECIMAL, check_places, bind_same_scale);
  function.SetFallible();
  return function;
}

bool rounds_unasked(const duckdb::BoundCastExpression& cast) {
  const LogicalType& from = cast.child->return_type;
  // A cast that the binder adds has its operand's place in the text.
  return from.id() == LogicalTypeId::DECIMAL && cast.return_type.id() == LogicalTypeId::DECIMAL &&
         DecimalType::GetScale(cast.return_type) < DecimalType::GetScale(from) &&
         cast.GetQueryLocation() == cast.child->GetQueryLocation();
}

void guard(duckdb::ClientContext& context, BoundSlot& slot) {
  auto& cast = slot->Cast<duckdb::BoundCastExpression>();
  if (!rounds_unasked(cast)) return;
  const LogicalType type = cast.child->return_type;
  Arguments arguments;
  arguments.push_back(std::move(cast.child));
  arguments.push_back(duckdb::make_uniq<duckdb::BoundConstantExpression>(
      duckdb::Value::INTEGER(DecimalType::GetScale(cast.return_type))));
  cast.child = duckdb::BoundCastExpression::AddCastToType(
      context,
      duckdb::FunctionBinder(context).BindScalarFunction(places_check(), std::move(arguments)),
      type);
}

}  // namespace

void install_rounding_guard(duckdb::DatabaseInstance& database) {
  SystemCatalog(database).add(places_check());
  amend_bound<duckdb::ExpressionClass::BOUND_CAST, guard>(database);
}

}  // namespace weir::sql
