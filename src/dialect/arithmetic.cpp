#include "dialect/arithmetic.hpp"

#include <atomic>
#include <cmath>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>

#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/kernels.hpp"
#include "dialect/system_catalog.hpp"
#include "dialect/wide_product.hpp"

namespace weir::sql {
namespace {

using duckdb::ClientContext;
using duckdb::DataChunk;
using duckdb::ExpressionState;
using duckdb::hugeint_t;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::ScalarFunction;
using duckdb::Vector;
using Arguments = duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>;
using BindData = duckdb::unique_ptr<duckdb::FunctionData>;

/// DuckDB keeps decimals of up to this many digits in 64 bits.
constexpr int narrow_digits = 18;

[[noreturn]] void overflow(std::string_view type) {
  raise(refuse(Condition::numeric_value_out_of_range, "{} out of range", type));
}

void require_divisor(bool is_not_zero) {
  if (!is_not_zero) raise(refuse(Condition::division_by_zero, "division by zero"));
}

hugeint_t fitted(std::optional<Int128> units, int scale) {
  if (units) return to_hugeint(*units);
  raise(refuse(Condition::numeric_value_out_of_range,
               "a value does not fit in NUMERIC({}, {}) without loss; cast to a NUMERIC(precision, "
               "scale) that suits it, or to float8",
               max_decimal_digits, scale));
}

struct Precision {
  uint8_t digits = max_decimal_digits;
  uint8_t scale = bare_numeric_scale;
};

/// Untyped literals and parameters count as bare numerics.
Precision precision_of(const LogicalType& type) {
  Precision precision;
  return type.GetDecimalProperties(precision.digits, precision.scale) ? precision : Precision{};
}

int scale_of(const Vector& vector) { return duckdb::DecimalType::GetScale(vector.GetType()); }

LogicalType wide_decimal(int scale) { return LogicalType::DECIMAL(max_decimal_digits, scale); }

template <typename Integer>
void divide_integers(DataChunk& arguments, ExpressionState&, Vector& result) {
  map_pairs<Integer>(arguments, result, [](Integer left, Integer right) -> Integer {
    require_divisor(right != 0);
    if (right == -1 && left == std::numeric_limits<Integer>::min()) overflow("integer");
    return left / right;
  });
}

template <typename Integer>
void integer_remainders(DataChunk& arguments, ExpressionState&, Vector& result) {
  map_pairs<Integer>(arguments, result, [](Integer left, Integer right) -> Integer {
    require_divisor(right != 0);
    return right == -1 ? 0 : left % right;
  });
}

template <typename Float>
void divide_floats(DataChunk& arguments, ExpressionState&, Vector& result) {
  map_pairs<Float>(arguments, result, [](Float left, Float right) {
    require_divisor(right != 0 || std::isnan(left));
    const Float quotient = left / right;
    if (std::isinf(quotient) && !std::isinf(left)) overflow("float");
    return quotient;
  });
}

void float_remainders(DataChunk& arguments, ExpressionState&, Vector& result) {
  map_pairs<double>(arguments, result, [](double left, double right) {
    require_divisor(right != 0);
    return std::fmod(left, right);
  });
}

void divide_decimals(DataChunk& arguments, ExpressionState&, Vector& result) {
  const int scale = scale_of(result);
  const int shift = scale - scale_of(arguments.data[0]) + scale_of(arguments.data[1]);
  map_pairs<hugeint_t>(arguments, result, [=](hugeint_t left, hugeint_t right) {
    require_divisor(to_native(right) != 0);
    return fitted(divide_rounded(to_native(left), to_native(right), shift), scale);
  });
}

/// Both operands have the scale of the result.
void decimal_remainders(DataChunk& arguments, ExpressionState&, Vector& result) {
  map_pairs<hugeint_t>(arguments, result, [](hugeint_t left, hugeint_t right) {
    require_divisor(to_native(right) != 0);
    return to_hugeint(to_native(right) == -1 ? 0 : to_native(left) % to_native(right));
  });
}

/// Takes both operands in 128 bits at their own scales.
BindData bind_quotient(ClientContext&, ScalarFunction& function, Arguments& arguments) {
  const int left = precision_of(arguments[0]->return_type).scale;
  const int right = precision_of(arguments[1]->return_type).scale;
  function.arguments = {wide_decimal(left), wide_decimal(right)};
  function.SetReturnType(wide_decimal(std::max({quotient_scale, left, right})));
  return nullptr;
}

BindData bind_remainder(ClientContext&, ScalarFunction& function, Arguments& arguments) {
  const LogicalType type = wide_decimal(std::max(precision_of(arguments[0]->return_type).scale,
                                                 precision_of(arguments[1]->return_type).scale));
  function.arguments = {type, type};
  function.SetReturnType(type);
  return nullptr;
}

ScalarFunction binary(const std::string& name, const LogicalType& type,
                      duckdb::scalar_function_t kernel,
                      duckdb::bind_scalar_function_t bind = nullptr) {
  ScalarFunction function(name, {type, type}, type, std::move(kernel), bind);
  function.SetFallible();
  return function;
}

/// DuckDB's binder of a decimal operator. Binders are plain pointers and carry no state.
template <char Operator>
std::atomic<duckdb::bind_scalar_function_t> builtin_binder;

/// DuckDB lets operands of 64 bits overflow at 18 digits, and lets the places of a product crowd
/// out its whole digits.
template <char Operator>
BindData bind_widened(ClientContext& context, ScalarFunction& function, Arguments& arguments) {
  const Precision left = precision_of(arguments[0]->return_type);
  const Precision right = precision_of(arguments[1]->return_type);
  if (Operator == '*' && bind_as_wide_product(function, arguments)) return nullptr;
  const int needed = Operator == '*'
                         ? left.digits + right.digits
                         : std::max(left.digits - left.scale, right.digits - right.scale) +
                               std::max(left.scale, right.scale) + 1;
  if (needed > narrow_digits && std::max(left.digits, right.digits) <= narrow_digits) {
    arguments[0] = duckdb::BoundCastExpression::AddCastToType(
        context, std::move(arguments[0]), LogicalType::DECIMAL(narrow_digits + 1, left.scale));
  }
  return builtin_binder<Operator>.load()(context, function, arguments);
}

template <typename Float, char Operator>
void checked_floats(DataChunk& arguments, ExpressionState&, Vector& result) {
  map_pairs<Float>(arguments, result, [](Float left, Float right) {
    const Float value = Operator == '+'   ? left + right
                        : Operator == '-' ? left - right
                                          : left * right;
    if (std::isinf(value) && !std::isinf(left) && !std::isinf(right)) overflow("float");
    return value;
  });
}

template <char Operator>
void amend_operator(const SystemCatalog& catalog) {
  for (ScalarFunction& overload : catalog.overloads({Operator})) {
    if (overload.arguments.size() != 2 || overload.arguments[0] != overload.arguments[1]) continue;
    const LogicalTypeId type = overload.arguments[0].id();
    if (type == LogicalTypeId::DECIMAL) {
      builtin_binder<Operator> = overload.GetBindCallback();
      overload.SetBindCallback(bind_widened<Operator>);
    } else if (type == LogicalTypeId::FLOAT || type == LogicalTypeId::DOUBLE) {
      overload.SetFunctionCallback(type == LogicalTypeId::FLOAT ? checked_floats<float, Operator>
                                                                : checked_floats<double, Operator>);
      overload.SetFallible();
    }
  }
}

ScalarFunction interval_division(const SystemCatalog& catalog) {
  auto& overloads = catalog.overloads("/");
  ScalarFunction function = *std::ranges::find_if(overloads, [](const ScalarFunction& overload) {
    return overload.arguments[0] == LogicalType::INTERVAL;
  });
  function.name = divide_function;
  function.SetFallible();
  function.SetFunctionCallback([builtin = function.GetFunctionCallback()](
                                   DataChunk& arguments, ExpressionState& state, Vector& result) {
    const Operand<duckdb::interval_t> dividends(arguments.data[0], arguments.size());
    const Operand<double> divisors(arguments.data[1], arguments.size());
    for (size_t row = 0; row < arguments.size(); ++row) {
      require_divisor(!dividends.has(row) || !divisors.has(row) || divisors[row] != 0);
    }
    builtin(arguments, state, result);
  });
  return function;
}

Outcome<Decimal> read_decimal(const duckdb::string_t& text) { return parse_decimal(view(text)); }
Outcome<Decimal> read_decimal(std::floating_point auto value) { return to_decimal(value); }

template <typename Source>
void to_numerics(DataChunk& arguments, ExpressionState&, Vector& result) {
  map_values<Source>(arguments, result, [scale = scale_of(result)](const Source& source) {
    const Decimal value = or_raise(read_decimal(source));
    const bool may_round = std::is_floating_point_v<Source> && scale == bare_numeric_scale;
    return fitted((may_round ? shorten_float(value) : value).units_at(scale), scale);
  });
}

/// A constant keeps its own scale. Other values get a fixed one, and fail if they need more.
template <typename Source>
void bind_inexact_source(ClientContext& context, ScalarFunction& function,
                         const duckdb::Expression& source, const LogicalType& type) {
  function.arguments = {type};
  function.SetFunctionCallback(to_numerics<Source>);
  duckdb::Value constant;
  if (!source.IsFoldable() ||
      !duckdb::ExpressionExecutor::TryEvaluateScalar(context, source, constant) ||
      constant.IsNull()) {
    return;
  }
  constant = constant.CastAs(context, type);
  if (const auto value = read_decimal(constant.GetValueUnsafe<Source>())) {
    function.SetReturnType(
        LogicalType::DECIMAL(std::max(value->digits(), narrow_digits + 1), value->scale));
  }
}

BindData bind_bare_numeric(ClientContext& context, ScalarFunction& function, Arguments& arguments) {
  const LogicalType& type = arguments[0]->return_type;
  if (type.id() == LogicalTypeId::DOUBLE) {
    bind_inexact_source<double>(context, function, *arguments[0], type);
  } else if (type.id() == LogicalTypeId::FLOAT) {
    bind_inexact_source<float>(context, function, *arguments[0], type);
  } else if (type.IsNumeric() || type.id() == LogicalTypeId::UNKNOWN) {
    const Precision precision = precision_of(type);
    function.SetReturnType(
        LogicalType::DECIMAL(std::min<int>(precision.digits, max_decimal_digits), precision.scale));
    function.arguments = {function.GetReturnType()};
  } else {
    bind_inexact_source<duckdb::string_t>(context, function, *arguments[0], LogicalType::VARCHAR);
  }
  return nullptr;
}

}  // namespace

void install_arithmetic(duckdb::DatabaseInstance& database) {
  const SystemCatalog catalog(database);
  // Clients see integers wider than a bigint as numerics, so those divide as numerics do.
  catalog.overloads(divide_function) = {
      binary(divide_function, LogicalType::SMALLINT, divide_integers<int16_t>),
      binary(divide_function, LogicalType::INTEGER, divide_integers<int32_t>),
      binary(divide_function, LogicalType::BIGINT, divide_integers<int64_t>),
      binary(divide_function, LogicalType::HUGEINT, divide_decimals, bind_quotient),
      binary(divide_function, LogicalTypeId::DECIMAL, divide_decimals, bind_quotient),
      binary(divide_function, LogicalType::FLOAT, divide_floats<float>),
      binary(divide_function, LogicalType::DOUBLE, divide_floats<double>),
      interval_division(catalog)};
  for (const char* name : {"%", "mod"}) {
    catalog.overloads(name) = {
        binary(name, LogicalType::SMALLINT, integer_remainders<int16_t>),
        binary(name, LogicalType::INTEGER, integer_remainders<int32_t>),
        binary(name, LogicalType::BIGINT, integer_remainders<int64_t>),
        binary(name, LogicalType::HUGEINT, decimal_remainders),
        binary(name, LogicalTypeId::DECIMAL, decimal_remainders, bind_remainder),
        binary(name, LogicalType::DOUBLE, float_remainders)};
  }
  amend_operator<'+'>(catalog);
  amend_operator<'-'>(catalog);
  amend_operator<'*'>(catalog);
  // DuckDB copies plans by looking each function up again by its name.
  catalog.add(wide_product());
  catalog.add(ScalarFunction(bare_numeric_function, {LogicalType::ANY},
                             wide_decimal(bare_numeric_scale), ScalarFunction::NopFunction,
                             bind_bare_numeric));
}

}  // namespace weir::sql
