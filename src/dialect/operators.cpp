#include "dialect/operators.hpp"

#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>

#include "dialect/bound_amendments.hpp"
#include "dialect/conversion.hpp"
#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/jsonb.hpp"
#include "dialect/kernels.hpp"
#include "dialect/outer_rows.hpp"
#include "dialect/system_catalog.hpp"
#include "dialect/text_input.hpp"
#include "dialect/value_functions.hpp"
#include "dialect/wide_product.hpp"

namespace weir::sql {
namespace {

using duckdb::BoundCastExpression;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::Value;
using Bound = duckdb::unique_ptr<duckdb::Expression>;
using Dispatch = duckdb::FunctionBindExpressionInput;

/// Absent unless it is written as a string.
std::optional<std::string> literal_text(const duckdb::Expression& operand) {
  const auto* constant = dynamic_cast<const duckdb::BoundConstantExpression*>(&operand);
  if (constant == nullptr || constant->return_type != LogicalType::VARCHAR ||
      constant->value.IsNull()) {
    return std::nullopt;
  }
  return duckdb::StringValue::Get(constant->value);
}

bool is_untyped(const duckdb::Expression& operand) {
  return operand.return_type.id() == LogicalTypeId::SQLNULL ||
         operand.return_type.id() == LogicalTypeId::UNKNOWN;
}

bool is_list(const LogicalType& type) {
  return type.id() == LogicalTypeId::LIST || type.id() == LogicalTypeId::ARRAY;
}

size_t dimensions_of(const LogicalType& type) {
  if (type.id() == LogicalTypeId::ARRAY)
    return 1 + dimensions_of(duckdb::ArrayType::GetChildType(type));
  return is_list(type) ? 1 + dimensions_of(duckdb::ListType::GetChildType(type)) : 0;
}

Bound bind_as(Dispatch& input, const std::string& name, bool is_operator = false) {
  return bind_call(input.context, name, std::move(input.children), is_operator);
}

/// Makes `other`, which is beside the array `list`, an array too.
void match_array(duckdb::ClientContext& context, const LogicalType& list, Bound& other) {
  const std::optional<std::string> text = literal_text(*other);
  if (text && (is_array_literal(*text) || text->starts_with('['))) {
    other = BoundCastExpression::AddCastToType(context, std::move(other), list);
  } else if (!is_untyped(*other) && dimensions_of(other->return_type) + 1 == dimensions_of(list)) {
    BoundArguments element;
    element.push_back(std::move(other));
    other = bind_call(context, "list_value", std::move(element));
  }
}

Bound dispatch_concatenation(Dispatch& input) {
  if (input.children.size() != 2) return bind_as(input, "||");
  for (const size_t side : {0, 1}) {
    const LogicalType& type = input.children[side]->return_type;
    Bound& other = input.children[1 - side];
    if (is_list(type)) {
      match_array(input.context, type, other);
      // Unlike the operator, this takes NULL for an empty array.
      return bind_as(input, "list_concat");
    }
    if (!is_jsonb(type)) continue;
    const std::optional<std::string> text = literal_text(*other);
    if (other->return_type.IsJSONType() || is_untyped(*other) ||
        (text && catching([&] { return JsonTree::parse(*text); }))) {
      return bind_as(input, "jsonb_concat");
    }
  }
  return bind_as(input, "||", true);
}

Bound dispatch_containment(Dispatch& input) {
  const bool is_json = std::ranges::any_of(
      input.children, [](const Bound& operand) { return operand->return_type.IsJSONType(); });
  return is_json ? bind_as(input, "jsonb_contains") : bind_as(input, "@>", true);
}

Bound dispatch_arrow(Dispatch& input, const char* for_jsonb, const char* for_json) {
  Bound& document = input.children[0];
  if (!is_jsonb(document->return_type)) return bind_as(input, for_json);
  // Only what is taken out has to be normalised.
  if (auto* cast = dynamic_cast<duckdb::BoundFunctionExpression*>(document.get());
      cast != nullptr && cast->function.name == jsonb_function) {
    document = Bound(std::move(cast->children[0]));
  }
  return bind_as(input, for_jsonb);
}

Bound dispatch_compared_array(Dispatch& input) {
  Bound array = std::move(input.children[0]);
  const auto* written = dynamic_cast<const duckdb::BoundFunctionExpression*>(array.get());
  const LogicalType type = array->return_type;
  if (type.id() == LogicalTypeId::SQLNULL)
    return duckdb::make_uniq<duckdb::BoundConstantExpression>(Value::LIST(type, {Value()}));
  if (type.id() != LogicalTypeId::LIST ||
      (written != nullptr && written->function.name == "list_value"))
    return array;
  const LogicalType& element = duckdb::ListType::GetChildType(type);
  auto either = duckdb::make_uniq<duckdb::BoundOperatorExpression>(
      duckdb::ExpressionType::OPERATOR_COALESCE, type);
  either->children.push_back(std::move(array));
  either->children.push_back(
      duckdb::make_uniq<duckdb::BoundConstantExpression>(Value::LIST(element, {Value(element)})));
  return either;
}

/// In PostgreSQL each day of the difference has 24 hours, whatever the time zone.
void subtract_instants_evenly(const SystemCatalog& catalog) {
  auto& overloads = catalog.overloads("-");
  const auto between = [&](const LogicalType& type) {
    const auto found = std::ranges::find(overloads, duckdb::vector<LogicalType>{type, type},
                                         &duckdb::ScalarFunction::arguments);
    WEIR_ASSERT(found != overloads.end());
    return found;
  };
  const auto of_instants = between(LogicalType::TIMESTAMP_TZ);
  *of_instants = *between(LogicalType::TIMESTAMP);
  of_instants->arguments = {LogicalType::TIMESTAMP_TZ, LogicalType::TIMESTAMP_TZ};
}

Bound dispatch_cardinality(Dispatch& input) {
  const LogicalType& type = input.children[0]->return_type;
  if (type.id() == LogicalTypeId::MAP) return bind_as(input, "cardinality");
  for (size_t dimensions = dimensions_of(type); dimensions > 1; --dimensions) {
    Bound flat = bind_as(input, "flatten");
    input.children.clear();
    input.children.push_back(std::move(flat));
  }
  return BoundCastExpression::AddCastToType(input.context, bind_as(input, "array_length"),
                                            LogicalType::INTEGER);
}

/// DuckDB gives what it has rounded the 38 digits of its source, which leaves a CASE or the like no
/// room for the places of another numeric.
Bound dispatch_rounding(Dispatch& input, const std::string& name) {
  const LogicalType source = input.children[0]->return_type;
  if (source.id() != LogicalTypeId::DECIMAL) return bind_as(input, name);
  const int scale = duckdb::DecimalType::GetScale(source);
  if (name == "round") allow_rounding(*input.children[0]);
  if (name == "round" && input.children.size() == 2 && !input.children[1]->IsFoldable()) {
    return bind_as(input, "weir_round_to");
  }
  Bound rounded = bind_as(input, name);
  if ((source != LogicalType::DECIMAL(max_decimal_digits, quotient_scale) &&
       !has_spare_places(source)) ||
      rounded->return_type.id() != LogicalTypeId::DECIMAL) {
    return rounded;
  }
  const int places = duckdb::DecimalType::GetScale(rounded->return_type);
  return BoundCastExpression::AddCastToType(
      input.context, std::move(rounded),
      LogicalType::DECIMAL(max_decimal_digits - scale + places, places));
}

void round_to_places(duckdb::DataChunk& arguments, duckdb::ExpressionState&,
                     duckdb::Vector& result) {
  const auto round = [scale = duckdb::DecimalType::GetScale(result.GetType())](
                         duckdb::hugeint_t units, int64_t places) -> duckdb::hugeint_t {
    if (places >= scale) return units;
    if (places < scale - max_decimal_digits) return 0;
    const int dropped = scale - static_cast<int>(places);
    const Decimal rounded{*divide_rounded(to_native(units), power_of_ten(dropped), 0), 0};
    if (const auto padded = rounded.units_at(dropped)) return to_hugeint(*padded);
    raise(refuse(Condition::numeric_value_out_of_range, "numeric field overflow"));
  };
  fill(arguments, result, round, Operand<duckdb::hugeint_t>(arguments.data[0], arguments.size()),
       Operand<int64_t>(arguments.data[1], arguments.size()));
}

/// A type has one scale, so the result keeps that of the source.
duckdb::ScalarFunction variable_rounding() {
  return {"weir_round_to",
          {LogicalTypeId::DECIMAL, LogicalType::BIGINT},
          LogicalTypeId::DECIMAL,
          round_to_places,
          bind_same_scale};
}

/// It matches any operands, but only where no other overload does.
duckdb::ScalarFunction jsonb_subtraction() {
  constexpr size_t last_resort = 1'000'000'000;
  duckdb::ScalarFunction function(
      "-", {LogicalType::ANY_PARAMS(LogicalType::ANY, last_resort), LogicalType::ANY},
      LogicalType::ANY, nullptr);
  function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  function.SetBindExpressionCallback([](Dispatch& input) {
    if (input.children[0]->return_type.IsJSONType()) return bind_as(input, "jsonb_delete");
    throw duckdb::BinderException("No function matches the operator %s - %s; add a cast",
                                  input.children[0]->return_type.ToString(),
                                  input.children[1]->return_type.ToString());
  });
  return function;
}

/// PostgreSQL adds integers to dates, but lengths and series that are integers there are bigints
/// here.
duckdb::ScalarFunction date_shift(const std::string& name, duckdb::vector<LogicalType> operands,
                                  duckdb::function_bind_expression_t bind) {
  duckdb::ScalarFunction function(name, std::move(operands), LogicalType::DATE, nullptr);
  function.SetBindExpressionCallback(bind);
  return function;
}

template <char Operator>
Bound bind_with_integer_days(Dispatch& input) {
  Bound& days = input.children[input.children[0]->return_type == LogicalType::DATE ? 1 : 0];
  days = BoundCastExpression::AddCastToType(input.context, std::move(days), LogicalType::INTEGER);
  return bind_as(input, {Operator}, true);
}

/// A subscript that comes out below 1 finds nothing, where DuckDB would count from the end. One
/// that is written as a negative constant can only mean that.
void guard_subscript(duckdb::ClientContext& context, Bound& slot) {
  auto& call = slot->Cast<duckdb::BoundFunctionExpression>();
  if (call.function.name != "array_extract" || !is_list(call.children[0]->return_type) ||
      call.children[1]->IsFoldable()) {
    return;
  }
  BoundArguments limits;
  limits.push_back(std::move(call.children[1]));
  limits.push_back(duckdb::make_uniq<duckdb::BoundConstantExpression>(Value::BIGINT(0)));
  call.children[1] = bind_call(context, "greatest", std::move(limits));
}

Value count_nulls(duckdb::ClientContext&, const Values& arguments) {
  return Value::INTEGER(static_cast<int32_t>(std::ranges::count_if(arguments, &Value::IsNull)));
}

Value count_values(duckdb::ClientContext&, const Values& arguments) {
  return Value::INTEGER(
      static_cast<int32_t>(std::ranges::count_if(arguments, std::not_fn(&Value::IsNull))));
}

constexpr CatalogMacro array_and_number_macros[] = {
    {"array_fill", "item lengths",
     "if(len(lengths) = 1, repeat([item], lengths[1]), "
     "error('array_fill of several dimensions is not supported'))"},
    {"array_lower", "list dimension", "if(dimension = 1 AND len(list) > 0, 1, NULL)"},
    {"array_remove", "list unwanted",
     "list_filter(list, lambda item: item IS DISTINCT FROM unwanted)"},
    {"array_upper", "list dimension", "if(dimension = 1, nullif(len(list), 0), NULL)::INT"},
    {"array_positions", "list wanted",
     "list_filter(list_transform(list, lambda item, place: "
     "if(item IS NOT DISTINCT FROM wanted, place::INT, NULL)), lambda place: place > 0)"},
    {"array_replace", "list unwanted wanted",
     "list_transform(list, lambda item: if(item IS NOT DISTINCT FROM unwanted, wanted, item))"},
    {"weir_subscripts", "list dimension",
     "generate_series(1, array_upper(list, dimension))::INT[]"},
    {"weir_numerics", "list", "list_transform(list::TEXT[], lambda item: \"numeric\"(item))"},
    {"trim_array", "list surplus",
     "if(surplus < 0 OR surplus > len(list), error('trim_array cannot trim that many elements'), "
     "list[1:len(list) - surplus])"},
    {"div", "dividend divisor",
     "weir_trunc(divide(\"numeric\"(dividend - dividend % divisor), divisor))"},
    // Transactions are serializable, so none can tell that it does not hold the lock.
    {"pg_advisory_xact_lock", "key second_key?", "''"},
    {"pg_try_advisory_xact_lock", "key second_key?", "true"}};

}  // namespace

void install_operators(duckdb::DatabaseInstance& database) {
  const SystemCatalog catalog(database);
  const std::pair<const char*, duckdb::function_bind_expression_t> dispatchers[] = {
      {"weir_concatenate", dispatch_concatenation},
      {"weir_contains", dispatch_containment},
      {"weir_contained",
       [](Dispatch& input) {
         std::ranges::reverse(input.children);
         return dispatch_containment(input);
       }},
      {"weir_arrow",
       [](Dispatch& input) { return dispatch_arrow(input, "weir_jsonb_step", "json_extract"); }},
      {"weir_text_arrow",
       [](Dispatch& input) {
         return dispatch_arrow(input, "weir_jsonb_step_text", "json_extract_string");
       }},
      {compared_array_function, dispatch_compared_array},
      {"weir_cardinality", dispatch_cardinality},
      {"weir_round", [](Dispatch& input) { return dispatch_rounding(input, "round"); }},
      {"weir_trunc", [](Dispatch& input) { return dispatch_rounding(input, "trunc"); }},
      {"weir_floor", [](Dispatch& input) { return dispatch_rounding(input, "floor"); }},
      {"weir_ceil", [](Dispatch& input) { return dispatch_rounding(input, "ceil"); }}};
  for (const auto& [name, choose] : dispatchers) add_dispatcher(catalog, name, choose);
  install_outer_rows(catalog);
  subtract_instants_evenly(catalog);
  catalog.overloads("-").push_back(jsonb_subtraction());
  const LogicalType date = LogicalType::DATE;
  const LogicalType days = LogicalType::BIGINT;
  catalog.overloads("-").push_back(date_shift("-", {date, days}, bind_with_integer_days<'-'>));
  catalog.overloads("+").push_back(date_shift("+", {date, days}, bind_with_integer_days<'+'>));
  catalog.overloads("+").push_back(date_shift("+", {days, date}, bind_with_integer_days<'+'>));
  amend_bound<duckdb::ExpressionClass::BOUND_FUNCTION, guard_subscript>(database);
  catalog.add(variable_rounding());
  const LogicalType any = LogicalType::ANY;
  add_functions(catalog, {{"num_nulls", {any}, LogicalType::INTEGER, count_nulls, 0, any},
                          {"num_nonnulls", {any}, LogicalType::INTEGER, count_values, 0, any}});
  for (const CatalogMacro& macro : array_and_number_macros) add_macro(catalog, macro);
}

}  // namespace weir::sql
