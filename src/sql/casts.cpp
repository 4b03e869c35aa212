#include "sql/casts.hpp"

#include <charconv>
#include <duckdb/common/operator/cast_operators.hpp>
#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/planner/expression/bound_operator_expression.hpp>

#include "sql/bound_casts.hpp"
#include "sql/decimal.hpp"
#include "sql/duckdb_errors.hpp"
#include "sql/kernels.hpp"

namespace weir::sql {
namespace {

using duckdb::CastParameters;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::string_t;
using duckdb::Vector;

/// Reads PostgreSQL's hex and escape formats.
std::optional<std::string> parse_bytea(std::string_view text) {
  std::string bytes;
  const auto take_byte = [&](size_t length, int base) {
    const std::string_view digits = text.substr(0, length);
    uint8_t byte = 0;
    const auto read = std::from_chars(digits.begin(), digits.end(), byte, base);
    bytes += static_cast<char>(byte);
    text.remove_prefix(digits.size());
    return digits.size() == length && read.ec == std::errc() && read.ptr == digits.end();
  };
  const bool is_hex = text.starts_with("\\x");
  if (is_hex) text.remove_prefix(2);
  while (!text.empty()) {
    if (is_hex) {
      if (!take_byte(2, 16)) return std::nullopt;
    } else if (text.front() != '\\' || text.starts_with("\\\\")) {
      bytes += text.front();
      text.remove_prefix(text.front() == '\\' ? 2 : 1);
    } else {
      text.remove_prefix(1);
      if (!take_byte(3, 8)) return std::nullopt;
    }
  }
  return bytes;
}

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
                        if (const auto bytes = parse_bytea(view(text))) {
                          return duckdb::StringVector::AddStringOrBlob(result, *bytes);
                        }
                        return refuse(Condition::invalid_text_representation,
                                      "invalid input syntax for type bytea; write it as '\\x01ab'");
                      });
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

/// Sends a cast by way of another type. DuckDB would make one JSON string of a bytea's escaped
/// text, in which no key is ever found, and that cast cannot be registered anew.
void add_detour(duckdb::ClientContext& context, BoundSlot& slot) {
  auto& cast = slot->Cast<duckdb::BoundCastExpression>();
  const LogicalTypeId source = cast.child->return_type.id();
  BoundSlot middle;
  if (source == LogicalTypeId::BLOB && cast.return_type.IsJSONType()) {
    duckdb::vector<BoundSlot> arguments;
    arguments.push_back(std::move(cast.child));
    duckdb::ErrorData error;
    middle = duckdb::FunctionBinder(context).BindScalarFunction("main", "decode",
                                                                std::move(arguments), error);
    if (!middle) error.Throw();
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
  casts.RegisterCastFunction(LogicalType::VARCHAR, LogicalType::BLOB, text_to_bytea);
  casts.RegisterCastFunction(LogicalType::VARCHAR, LogicalType::SMALLINT, text_to_integer<int16_t>);
  casts.RegisterCastFunction(LogicalType::VARCHAR, LogicalType::INTEGER, text_to_integer<int32_t>);
  casts.RegisterCastFunction(LogicalType::VARCHAR, LogicalType::BIGINT, text_to_integer<int64_t>);
  casts.RegisterCastFunction(LogicalType::VARCHAR, LogicalType::HUGEINT,
                             text_to_integer<duckdb::hugeint_t>);
  amend_bound_casts<add_detour>(database);
}

}  // namespace weir::sql
