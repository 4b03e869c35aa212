#include "dialect/casts.hpp"

#include <fmt/compile.h>

#include <charconv>
#include <duckdb/common/operator/cast_operators.hpp>
#include <duckdb/common/vector_operations/unary_executor.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/function/cast_rules.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/planner/expression/bound_operator_expression.hpp>

#include "dialect/bound_amendments.hpp"
#include "dialect/conversion.hpp"
#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/jsonb.hpp"
#include "dialect/kernels.hpp"
#include "dialect/text_input.hpp"
#include "dialect/value_functions.hpp"

namespace weir::sql {
namespace {

using duckdb::CastParameters;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::string_t;
using duckdb::Vector;

/// Casts each string with `convert`, which gives an `Outcome`. Under TRY_CAST a failure is NULL.
bool cast_strings(Vector& source, Vector& result, size_t count, CastParameters& parameters,
                  auto convert) {
  const Operand<string_t> texts(source, count);
  bool all_converted = true;
  result.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  for (size_t row = 0; row < count; ++row) {
    if (texts.has(row)) {
      const auto value = convert(texts[row]);
      using Value = decltype(value)::value_type;
      if (value) {
        duckdb::FlatVector::GetData<Value>(result)[row] = *value;
        continue;
      }
      if (parameters.error_message == nullptr) raise(std::unexpected(value.error()));
      *parameters.error_message = value.error().message;
      all_converted = false;
    }
    duckdb::FlatVector::SetNull(result, row, true);
  }
  if (source.GetVectorType() == duckdb::VectorType::CONSTANT_VECTOR) {
    result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
  }
  return all_converted;
}

bool text_to_bytea(Vector& source, Vector& result, duckdb::idx_t count,
                   CastParameters& parameters) {
  return cast_strings(source, result, count, parameters,
                      [&](const string_t& text) -> Outcome<string_t> {
                        WEIR_LET(bytes, parse_bytea(view(text)));
                        return duckdb::StringVector::AddStringOrBlob(result, bytes);
                      });
}

bool text_to_boolean(Vector& source, Vector& result, duckdb::idx_t count,
                     CastParameters& parameters) {
  return cast_strings(source, result, count, parameters,
                      [](const string_t& text) { return parse_boolean(view(text)); });
}

/// DuckDB would round '1.5', so that `id = '1.5'` found the id 2.
template <typename Integer>
Outcome<Integer> parse_integer(const string_t& text) {
  Integer value{};
  const bool is_read = duckdb::TryCast::Operation(text, value, false);
  if (is_read && view(text).find_first_of(".-", 1) == std::string_view::npos) return value;
  const Outcome<Decimal> number = parse_decimal(view(text));
  if (!number || number->trimmed().scale > 0) {
    return refuse(Condition::invalid_text_representation,
                  "invalid input syntax for an integer: \"{}\"", view(text));
  }
  if (is_read) return value;
  return refuse(Condition::numeric_value_out_of_range,
                "value \"{}\" is out of range for its integer type", view(text));
}

template <typename Integer>
bool text_to_integer(Vector& source, Vector& result, duckdb::idx_t count,
                     CastParameters& parameters) {
  return cast_strings(source, result, count, parameters, parse_integer<Integer>);
}

bool is_timely(const LogicalType& type) {
  return type.IsTemporal() || type == LogicalType::INTERVAL;
}

Outcome<std::optional<std::string>> respell(const LogicalType& type, std::string_view text);

/// `{1,"a b"}` as `["1","a b"]`.
Outcome<std::string> respell_array(const LogicalType& element_type, std::string_view text) {
  WEIR_LET(elements, split_array(text));
  std::string list = "[";
  for (const ArrayElement& element : elements) {
    if (list.size() > 1) list += ',';
    if (element.kind == ArrayElement::Kind::null) {
      list += "NULL";
      continue;
    }
    const bool is_inner = element.kind == ArrayElement::Kind::array;
    if (is_inner && element_type.id() != LogicalTypeId::LIST) return refuse_dimensions();
    WEIR_LET(respelt, respell(element_type, element.text));
    if (is_inner) {
      list += *respelt;
      continue;
    }
    list += '"';
    for (const char byte : respelt ? *respelt : element.text) {
      if (byte == '"' || byte == '\\') list += '\\';
      list += byte;
    }
    list += '"';
  }
  return list + "]";
}

/// Absent if DuckDB reads `text` as PostgreSQL does.
Outcome<std::optional<std::string>> respell(const LogicalType& type, std::string_view text) {
  if (type == LogicalType::INTERVAL) return respell_interval(text);
  if (type.IsTemporal()) return respell_moment(text);
  if (type.id() != LogicalTypeId::LIST || !is_array_literal(text)) return std::nullopt;
  return respell_array(duckdb::ListType::GetChildType(type), text);
}

bool respell_all(Vector& source, Vector& respelt, const LogicalType& type, size_t count,
                 CastParameters& parameters) {
  return cast_strings(source, respelt, count, parameters,
                      [&](const string_t& text) -> Outcome<string_t> {
                        WEIR_LET(other, respell(type, view(text)));
                        return other ? duckdb::StringVector::AddString(respelt, *other) : text;
                      });
}

/// One of DuckDB's casts from text, which is given that text respelt.
struct RespeltCast final : duckdb::BoundCastData {
  explicit RespeltCast(duckdb::BoundCastInfo cast) : builtin(std::move(cast)) {}

  [[nodiscard]] duckdb::unique_ptr<BoundCastData> Copy() const override {
    return duckdb::make_uniq<RespeltCast>(builtin.Copy());
  }

  static duckdb::BoundCastInfo around(duckdb::BoundCastInfo cast) {
    return {run, duckdb::make_uniq<RespeltCast>(std::move(cast)), start};
  }

  static duckdb::unique_ptr<duckdb::FunctionLocalState> start(
      duckdb::CastLocalStateParameters& parameters) {
    const duckdb::BoundCastInfo& cast = parameters.cast_data->Cast<RespeltCast>().builtin;
    duckdb::CastLocalStateParameters inner(parameters, cast.cast_data.get());
    return cast.init_local_state != nullptr ? cast.init_local_state(inner) : nullptr;
  }

  static bool run(Vector& source, Vector& result, duckdb::idx_t count, CastParameters& parameters) {
    const duckdb::BoundCastInfo& cast = parameters.cast_data->Cast<RespeltCast>().builtin;
    Vector respelt(LogicalType::VARCHAR, count);
    const bool are_all_read = respell_all(source, respelt, result.GetType(), count, parameters);
    CastParameters inner = parameters;
    inner.cast_data = cast.cast_data.get();
    return cast.function(respelt, result, count, inner) && are_all_read;
  }

  duckdb::BoundCastInfo builtin;
};

duckdb::BoundCastInfo bind_text_to_list(duckdb::BindCastInput& input, const LogicalType& source,
                                        const LogicalType& target) {
  return RespeltCast::around(duckdb::DefaultCasts::GetDefaultCastFunction(input, source, target));
}

bool numeric_to_trimmed_text(Vector& source, Vector& result, duckdb::idx_t count, CastParameters&) {
  duckdb::UnaryExecutor::Execute<duckdb::hugeint_t, string_t>(
      source, result, count, [&](duckdb::hugeint_t units) {
        const Decimal value{to_native(units), duckdb::DecimalType::GetScale(source.GetType())};
        return duckdb::StringVector::AddString(result, value.trimmed().text());
      });
  return true;
}

duckdb::BoundCastInfo bind_numeric_to_text(duckdb::BindCastInput& input, const LogicalType& source,
                                           const LogicalType& target) {
  if (has_spare_places(source)) return numeric_to_trimmed_text;
  return duckdb::DefaultCasts::GetDefaultCastFunction(input, source, target);
}

/// DuckDB rounds twice, so that `0.1::numeric::float8` could differ from `0.1::float8`.
template <typename Real, typename Stored>
bool numeric_to_real(Vector& source, Vector& result, duckdb::idx_t count, CastParameters&) {
  constexpr Int128 exact_bound = Int128{1} << std::numeric_limits<Real>::digits;
  constexpr int exact_places = std::is_same_v<Real, double> ? 22 : 10;
  const int scale = duckdb::DecimalType::GetScale(source.GetType());
  const auto unit = static_cast<Real>(power_of_ten(scale));
  duckdb::UnaryExecutor::Execute<Stored, Real>(source, result, count, [&](Stored stored) {
    const Int128 units = to_native(duckdb::hugeint_t(stored));
    if (scale <= exact_places && units > -exact_bound && units < exact_bound)
      return static_cast<Real>(static_cast<int64_t>(units)) / unit;
    std::array<char, 48> text{};
    const char* const end = fmt::format_to(text.data(), FMT_COMPILE("{}e-{}"), units, scale);
    Real value = 0;
    std::from_chars(text.data(), end, value);
    return value;
  });
  return true;
}

template <typename Real>
duckdb::BoundCastInfo bind_numeric_to_real(duckdb::BindCastInput&, const LogicalType& source,
                                           const LogicalType&) {
  switch (source.InternalType()) {
    case duckdb::PhysicalType::INT16:
      return numeric_to_real<Real, int16_t>;
    case duckdb::PhysicalType::INT32:
      return numeric_to_real<Real, int32_t>;
    case duckdb::PhysicalType::INT64:
      return numeric_to_real<Real, int64_t>;
    default:
      return numeric_to_real<Real, duckdb::hugeint_t>;
  }
}

BoundSlot bind_unary(duckdb::ClientContext& context, const std::string& name, BoundSlot argument) {
  BoundArguments arguments;
  arguments.push_back(std::move(argument));
  return bind_call(context, name, std::move(arguments));
}

/// For the casts that the binder adds, as of a literal that is compared with a jsonb.
void normalise_after(duckdb::ClientContext& context, BoundSlot& cast) {
  if (!is_jsonb(cast->return_type)) return;
  const std::string alias = cast->GetAlias();
  cast->return_type = LogicalType::JSON();
  cast = bind_unary(context, jsonb_function, std::move(cast));
  cast->SetAlias(alias);
}

/// Sends a cast by way of another type. DuckDB would make one JSON string of a bytea's escaped
/// text, in which no key is ever found, and that cast cannot be registered anew.
void add_detour(duckdb::ClientContext& context, BoundSlot& slot) {
  auto& cast = slot->Cast<duckdb::BoundCastExpression>();
  const LogicalTypeId source = cast.child->return_type.id();
  // The casts that know time zones cannot be registered anew either.
  if (cast.child->return_type == LogicalType::VARCHAR && is_timely(cast.return_type)) {
    cast.bound_cast = RespeltCast::around(std::move(cast.bound_cast));
    return;
  }
  BoundSlot middle;
  if (source == LogicalTypeId::BLOB && cast.return_type.IsJSONType()) {
    middle = bind_unary(context, "decode", std::move(cast.child));
    if (cast.try_cast) {
      auto attempt = duckdb::make_uniq<duckdb::BoundOperatorExpression>(
          duckdb::ExpressionType::OPERATOR_TRY, LogicalType::VARCHAR);
      attempt->children.push_back(std::move(middle));
      middle = std::move(attempt);
    }
  } else if (source == LogicalTypeId::TIMESTAMP_TZ && cast.return_type == LogicalType::TIME) {
    middle = duckdb::BoundCastExpression::AddCastToType(context, std::move(cast.child),
                                                        LogicalType::TIMESTAMP, cast.try_cast);
  } else {
    return;
  }
  BoundSlot detour = duckdb::BoundCastExpression::AddCastToType(context, std::move(middle),
                                                                cast.return_type, cast.try_cast);
  detour->SetAlias(cast.GetAlias());
  slot = std::move(detour);
}

}  // namespace

void install_casts(duckdb::DatabaseInstance& database) {
  duckdb::CastFunctionSet& casts = database.config.GetCastFunctions();
  const std::pair<LogicalTypeId, duckdb::cast_function_t> from_text[] = {
      {LogicalTypeId::BLOB, text_to_bytea},
      {LogicalTypeId::BOOLEAN, text_to_boolean},
      {LogicalTypeId::TINYINT, text_to_integer<int8_t>},
      {LogicalTypeId::SMALLINT, text_to_integer<int16_t>},
      {LogicalTypeId::INTEGER, text_to_integer<int32_t>},
      {LogicalTypeId::BIGINT, text_to_integer<int64_t>},
      {LogicalTypeId::HUGEINT, text_to_integer<duckdb::hugeint_t>},
      {LogicalTypeId::UTINYINT, text_to_integer<uint8_t>},
      {LogicalTypeId::USMALLINT, text_to_integer<uint16_t>},
      {LogicalTypeId::UINTEGER, text_to_integer<uint32_t>},
      {LogicalTypeId::UBIGINT, text_to_integer<uint64_t>}};
  for (const auto& [type, cast] : from_text) {
    casts.RegisterCastFunction(LogicalType::VARCHAR, type, cast);
  }
  casts.RegisterCastFunction(LogicalType::VARCHAR, LogicalType::LIST(LogicalType::ANY),
                             bind_text_to_list);
  casts.RegisterCastFunction(LogicalTypeId::DECIMAL, LogicalType::VARCHAR, bind_numeric_to_text);
  const auto cost_to = [](const LogicalType& real) {
    return duckdb::CastRules::ImplicitCast(LogicalType::DECIMAL(max_decimal_digits, 0), real);
  };
  casts.RegisterCastFunction(LogicalTypeId::DECIMAL, LogicalType::DOUBLE,
                             bind_numeric_to_real<double>, cost_to(LogicalType::DOUBLE));
  casts.RegisterCastFunction(LogicalTypeId::DECIMAL, LogicalType::FLOAT,
                             bind_numeric_to_real<float>, cost_to(LogicalType::FLOAT));
  amend_bound<duckdb::ExpressionClass::BOUND_CAST, add_detour>(database);
  amend_bound<duckdb::ExpressionClass::BOUND_CAST, normalise_after>(database);
}

void cast_text(duckdb::ClientContext& context, Vector& texts, Vector& result, size_t count) {
  const LogicalType& type = result.GetType();
  const bool is_json = type.IsNested() && client_type(type) == Type::json;
  if (!is_json && !is_timely(type)) {
    return duckdb::VectorOperations::Cast(context, texts, result, count);
  }
  Vector middle(is_json ? LogicalType::JSON() : LogicalType::VARCHAR, count);
  if (is_json) {
    duckdb::VectorOperations::Cast(context, texts, middle, count);
  } else {
    CastParameters raising;
    respell_all(texts, middle, type, count, raising);
  }
  duckdb::VectorOperations::Cast(context, middle, result, count);
}

}  // namespace weir::sql
