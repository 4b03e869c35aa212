#include "rows/column_casts.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <duckdb/common/vector_operations/vector_operations.hpp>

#include "dialect/casts.hpp"
#include "dialect/conversion.hpp"
#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/kernels.hpp"
#include "dialect/lexer.hpp"
#include "dialect/text_input.hpp"
#include "json_schema/plain.hpp"
#include "schema/column.hpp"
#include "schema/iso8601.hpp"

namespace weir::rows {
namespace {

using duckdb::ClientContext;
using duckdb::FlatVector;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::string_t;
using duckdb::StructType;
using duckdb::Vector;
using sql::Condition;
using sql::Failure;
using sql::Operand;
using sql::or_raise;
using sql::raise;
using sql::refuse;
using sql::view;

bool is_assignable(const LogicalType& from, const LogicalType& to);

/// DuckDB would drop a field that the target lacks.
bool are_fields_assignable(const LogicalType& from, const LogicalType& to) {
  const auto& targets = StructType::GetChildTypes(to);
  size_t place = 0;
  return std::ranges::all_of(StructType::GetChildTypes(from), [&](const auto& field) {
    const auto target = StructType::IsUnnamed(from)
                            ? targets.begin() + std::min(place++, targets.size())
                            : std::ranges::find_if(targets, [&](const auto& other) {
                                return duckdb::StringUtil::CIEquals(other.first, field.first);
                              });
    return target != targets.end() && is_assignable(field.second, target->second);
  });
}

/// Leaves to DuckDB what it refuses by itself, as its NULL without a type is an integer.
bool is_assignable(const LogicalType& from, const LogicalType& to) {
  using enum LogicalTypeId;
  if (from.id() == STRUCT && to.id() == STRUCT) return are_fields_assignable(from, to);
  if (from.id() == to.id() && (from.id() == LIST || from.id() == MAP)) {
    return is_assignable(duckdb::ListType::GetChildType(from), duckdb::ListType::GetChildType(to));
  }
  if (to.id() == BOOLEAN) return !from.IsNumeric() || from.id() == INTEGER;
  return from.id() != BOOLEAN || to.id() == VARCHAR;
}

[[noreturn]] void refuse_type(const LogicalType& from, const LogicalType& to) {
  raise(refuse(Condition::datatype_mismatch, "it is of type {} but expression is of type {}",
               to.ToString(), from.ToString()));
}

/// Gives each value that is not NULL the text that `respell` makes of it.
template <typename Value>
Vector map_to_text(Vector& source, size_t count, const LogicalType& type, auto respell) {
  const Operand<Value> values(source, count);
  Vector result(type, count);
  for (size_t row = 0; row < count; ++row) {
    if (values.has(row)) {
      const auto& text = respell(values[row]);
      FlatVector::GetData<string_t>(result)[row] =
          duckdb::StringVector::AddStringOrBlob(result, text.data(), text.size());
    } else {
      FlatVector::SetNull(result, row, true);
    }
  }
  return result;
}

bool any_text(Vector& texts, size_t count, auto matches) {
  const Operand<string_t> values(texts, count);
  for (size_t row = 0; row < count; ++row) {
    if (values.has(row) && matches(values[row])) return true;
  }
  return false;
}

Vector cast_as(ClientContext& context, Vector& source, const LogicalType& type, size_t count) {
  Vector result(type, count);
  if (source.GetType() == LogicalType::VARCHAR) {
    sql::cast_text(context, source, result, count);
  } else {
    duckdb::VectorOperations::Cast(context, source, result, count);
  }
  return result;
}

/// Without an exponent, which DuckDB's cast refuses after many digits.
std::string plain_decimal(std::string_view text, bool may_round) {
  const sql::Decimal number = or_raise(sql::parse_decimal(text)).trimmed();
  if (!may_round && number.scale > sql::bare_numeric_scale) {
    raise(refuse(Condition::numeric_value_out_of_range,
                 "{:.60} has over {} decimal places; round it, or give the column a scale", text,
                 sql::bare_numeric_scale));
  }
  return number.text();
}

Vector read_decimals(ClientContext& context, Vector& texts, const LogicalType& type, size_t count) {
  const bool may_round = !sql::is_bare_numeric(type);
  const auto needs_care = [&](const string_t& text) {
    return (!may_round && text.GetSize() > sql::bare_numeric_scale) ||
           std::ranges::any_of(view(text), [](char byte) { return byte == 'e' || byte == 'E'; });
  };
  if (!any_text(texts, count, needs_care)) return cast_as(context, texts, type, count);
  Vector plain = map_to_text<string_t>(texts, count, LogicalType::VARCHAR, [&](const auto& text) {
    return needs_care(text) ? plain_decimal(view(text), may_round) : text.GetString();
  });
  return cast_as(context, plain, type, count);
}

/// DuckDB reads a number that is too large as infinity, and one that is too small as zero.
template <typename Float>
void check_finite(Vector& texts, Vector& floats, size_t count) {
  const Operand<string_t> written(texts, count);
  const Operand<Float> values(floats, count);
  for (size_t row = 0; row < count; ++row) {
    if (!values.has(row) || (values[row] != 0 && !std::isinf(values[row]))) continue;
    const std::string number = json_number(view(written[row])).value_or("");
    if (number.find_first_of("123456789") >= number.find('e')) continue;
    raise(refuse(Condition::numeric_value_out_of_range, "{:.60} is out of range for type {}",
                 view(written[row]), floats.GetType().ToString()));
  }
}

/// Why DuckDB would take `text` for another moment than was meant, or null.
const char* misreading_of(std::string_view text, bool has_day) {
  constexpr std::string_view digits = "0123456789";
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  text = text.substr(0, text.find_last_not_of(' ') + 1);
  const size_t first_end = text.find_first_not_of(digits);
  if (has_day && first_end > 0 && first_end < 4 && first_end + 1 < text.size() &&
      digits.contains(text[first_end + 1])) {
    return "write the year first, with four digits";
  }
  const size_t last_space = text.rfind(' ');
  if (last_space == std::string_view::npos) return nullptr;
  // It ignores a word after a date or a time, and gives PST and the like their summer time.
  const std::string word = sql::to_lower(text.substr(last_space + 1));
  constexpr std::string_view known[] = {"ad", "am", "bc", "gmt", "pm", "utc", "z"};
  const bool is_word = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz") == std::string::npos;
  if (!is_word || std::ranges::contains(known, word)) return nullptr;
  return "write a zone as an offset or as in Europe/Paris, and nothing after it";
}

void check_moments(Vector& texts, const LogicalType& type, size_t count) {
  const bool has_day = type.id() != LogicalTypeId::TIME && type.id() != LogicalTypeId::TIME_TZ;
  any_text(texts, count, [&](const string_t& text) {
    const char* const advice = misreading_of(view(text), has_day);
    if (advice == nullptr) return false;
    raise(refuse(Condition::invalid_datetime_format, R"(invalid input for type {}: "{:.60}"; {})",
                 type.ToString(), view(text), advice));
  });
}

schema::Moment moment_in(const string_t& text) {
  std::array<char, 64> padded{};
  if (text.GetSize() > padded.size() - 16) return {};
  std::ranges::copy(view(text), padded.begin());
  return schema::read_iso8601({padded.data(), text.GetSize()});
}

/// Reads the usual spelling of a type several times as fast as its cast. Gives nothing unless
/// `read` takes all the texts.
template <typename Value>
std::optional<Vector> read_usual(Vector& texts, const LogicalType& type, size_t count, auto read) {
  const Operand<string_t> values(texts, count);
  Vector result(type, count);
  for (size_t row = 0; row < count; ++row) {
    if (!values.has(row)) {
      FlatVector::SetNull(result, row, true);
    } else if (!read(values[row], reinterpret_cast<Value*>(result.GetData())[row])) {
      return std::nullopt;
    }
  }
  return result;
}

std::optional<Vector> read_usual_text(Vector& texts, const LogicalType& type, size_t count) {
  const auto number = [](const string_t& text, auto& value) {
    const auto read = std::from_chars(view(text).begin(), view(text).end(), value);
    return read.ec == std::errc() && read.ptr == view(text).end();
  };
  const auto moment = [kind = type.id() == LogicalTypeId::TIMESTAMP
                                  ? schema::Kind::timestamp
                                  : schema::Kind::timestamp_with_zone](const string_t& text,
                                                                       int64_t& value) {
    const schema::Moment read = moment_in(text);
    value = read.since_epoch.count();
    return read.kind == kind;
  };
  switch (type.id()) {
    using enum LogicalTypeId;
    case INTEGER:
      return read_usual<int32_t>(texts, type, count, number);
    case BIGINT:
      return read_usual<int64_t>(texts, type, count, number);
    case DOUBLE:
      return read_usual<double>(texts, type, count, number);
    case TIMESTAMP:
    case TIMESTAMP_TZ:
      return read_usual<int64_t>(texts, type, count, moment);
    default:
      return std::nullopt;
  }
}

Vector read_text(ClientContext& context, Vector& texts, const LogicalType& type, size_t count) {
  if (type == LogicalType::VARCHAR) return Vector(texts);
  if (std::optional<Vector> usual = read_usual_text(texts, type, count)) return *std::move(usual);
  if (type.id() == LogicalTypeId::DECIMAL) return read_decimals(context, texts, type, count);
  if (type.IsTemporal() && type != LogicalType::INTERVAL) check_moments(texts, type, count);
  Vector result = cast_as(context, texts, type, count);
  if (type == LogicalType::FLOAT) check_finite<float>(texts, result, count);
  if (type == LogicalType::DOUBLE) check_finite<double>(texts, result, count);
  return result;
}

/// Keys and values are mostly text, whose backslashes are not bytea's escapes.
Vector read_record_bytes(ClientContext& context, Vector& source, size_t count) {
  Vector texts = source.GetType().id() == LogicalTypeId::VARCHAR ? Vector(source)
                 : source.GetType().IsNested()
                     ? as_json(source, count)
                     : cast_as(context, source, LogicalType::VARCHAR, count);
  return map_to_text<string_t>(texts, count, LogicalType::BLOB, [](const string_t& text) {
    return view(text).starts_with("\\x") ? or_raise(sql::parse_bytea(view(text)))
                                         : text.GetString();
  });
}

/// Text must be of the kind that the column has so far, so that one slip does not make it mixed.
Vector read_inferred(ClientContext& context, Vector& texts, const LogicalType& type, size_t count) {
  if (type.IsNumeric()) {
    return map_to_text<string_t>(texts, count, LogicalType::JSON(), [](const string_t& text) {
      if (std::optional<std::string> number = json_number(view(text))) return *std::move(number);
      raise(refuse(Condition::invalid_text_representation,
                   R"(invalid input syntax for a number: "{:.60}")", view(text)));
    });
  }
  // What JSON or ISO 8601 can say is kept as it is, whether or not the type has room for it.
  if (type.IsNested()) {
    const bool has_arrays =
        type.id() == LogicalTypeId::LIST &&
        any_text(texts, count, [](const string_t& text) { return view(text).starts_with('{'); });
    return cast_as(context, texts, has_arrays ? type : LogicalType::JSON(), count);
  }
  Vector typed = read_text(context, texts, type, count);
  const auto lacks_zone = [](const string_t& text) {
    const schema::Kind kind = moment_in(text).kind;
    return kind == schema::Kind::date || kind == schema::Kind::timestamp;
  };
  const bool is_kept = type.IsTemporal() &&
                       (type != LogicalType::TIMESTAMP_TZ || !any_text(texts, count, lacks_zone));
  return is_kept ? Vector(texts) : std::move(typed);
}

Vector assign_number(ClientContext& context, Vector& source, const LogicalType& type,
                     size_t count) {
  // PostgreSQL takes the digits that a float is sure of, and not the binary fraction behind them.
  const auto sure_digits = [&]<typename Float>(Float) {
    return map_to_text<Float>(source, count, LogicalType::VARCHAR, [](Float value) {
      return fmt::format("{:.{}g}", value, std::numeric_limits<Float>::digits10);
    });
  };
  const LogicalTypeId from = source.GetType().id();
  Vector texts = from == LogicalTypeId::DOUBLE ? sure_digits(0.0)
                 : from == LogicalTypeId::FLOAT
                     ? sure_digits(0.0F)
                     : cast_as(context, source, LogicalType::VARCHAR, count);
  return read_text(context, texts, type, count);
}

void check_underflow(Vector& doubles, size_t count) {
  const Operand<double> values(doubles, count);
  for (size_t row = 0; row < count; ++row) {
    if (!values.has(row) || values[row] == 0 || std::abs(values[row]) > 1) continue;
    if (static_cast<float>(values[row]) != 0) continue;
    raise(refuse(Condition::numeric_value_out_of_range, "{} is out of range for type FLOAT",
                 values[row]));
  }
}

Vector convert_all(ClientContext& context, const CastTarget& column, Vector& source, size_t count) {
  const LogicalType& from = source.GetType();
  const LogicalType& to = column.type;
  const bool is_text = from == LogicalType::VARCHAR;
  if (column.is_inferred) {
    return is_text ? read_inferred(context, source, to, count) : Vector(source);
  }
  if (from == to) return Vector(source);
  if (column.is_record_bytes) {
    return read_record_bytes(context, source, count);
  }
  if (is_text) return read_text(context, source, to, count);
  if (!duckdb::VectorOperations::HasNotNull(source, count)) return Vector(duckdb::Value(to));
  if (!is_assignable(from, to) || (to == LogicalType::BOOLEAN && from.IsNumeric()) ||
      (to.IsJSONType() && from == LogicalType::BLOB)) {
    refuse_type(from, to);
  }
  if (to.IsJSONType()) return as_json(source, count);
  const bool may_lose_places = from.id() == LogicalTypeId::DECIMAL && sql::is_bare_numeric(to) &&
                               duckdb::DecimalType::GetScale(from) > sql::bare_numeric_scale;
  if (may_lose_places || (from.IsFloating() && to.id() == LogicalTypeId::DECIMAL)) {
    return assign_number(context, source, to, count);
  }
  if (from == LogicalType::DOUBLE && to == LogicalType::FLOAT) check_underflow(source, count);
  return cast_as(context, source, to, count);
}

/// DuckDB's errors do not tell a number that is too large from text that is none.
Failure refine(Failure failure, const LogicalType& to, const duckdb::Value& value) {
  if (failure.condition == Condition::cannot_coerce) {
    return sql::catching([&] { refuse_type(value.type(), to); }).error();
  }
  if (failure.condition == Condition::invalid_text_representation && to.IsNumeric() &&
      !to.IsIntegral() && json_number(value.ToString())) {
    return refuse(Condition::numeric_value_out_of_range, "{:.60} is out of range for type {}",
                  value.ToString(), to.ToString())
        .error();
  }
  return failure;
}

}  // namespace

std::expected<Vector, Misfit> convert_for(ClientContext& context, const CastTarget& column,
                                          Vector& source, size_t count) {
  sql::Outcome<Vector> all =
      sql::catching([&] { return convert_all(context, column, source, count); });
  if (all) return *std::move(all);
  for (size_t row = 0; row < count; ++row) {
    Vector one(source, row, row + 1);
    const auto converted = sql::catching([&] { convert_all(context, column, one, 1); });
    if (converted) continue;
    return std::unexpected(Misfit{
        row, in_column(refine(converted.error(), column.type, one.GetValue(0)), column.name)});
  }
  return std::unexpected(Misfit{0, in_column(all.error(), column.name)});
}

Vector as_json(Vector& source, size_t count) {
  if (source.GetType().IsJSONType()) return Vector(source);
  constexpr std::string_view opening = R"({"":)";
  const schema::Column column{"", source.GetType()};
  const auto encoder = json_schema::make_object_encoder({&column, 1});
  source.Flatten(count);
  encoder->begin(std::array{&source});
  Vector result(LogicalType::JSON(), count);
  Bytes object;
  for (size_t row = 0; row < count; ++row) {
    if (FlatVector::IsNull(source, row)) {
      FlatVector::SetNull(result, row, true);
      continue;
    }
    object.clear();
    or_raise(encoder->write(row, object).transform_error(sql::to_failure));
    FlatVector::GetData<string_t>(result)[row] = duckdb::StringVector::AddString(
        result, object.data() + opening.size(), object.size() - opening.size() - 1);
  }
  return result;
}

std::optional<std::string> json_number(std::string_view text) {
  const auto take = [&](std::string_view characters, size_t most = SIZE_MAX) {
    const std::string_view taken =
        text.substr(0, std::min(text.find_first_not_of(characters), most));
    text.remove_prefix(taken.size());
    return taken;
  };
  constexpr std::string_view digits = "0123456789";
  take(" ");
  std::string number = take("+-", 1) == "-" ? "-" : "";
  const bool has_zeros = !take("0").empty();
  const std::string_view whole = take(digits);
  const std::string_view fraction = take(".", 1).empty() ? "" : take(digits);
  if (!has_zeros && whole.empty() && fraction.empty()) return std::nullopt;
  number.append(whole.empty() ? "0" : whole).append(fraction.empty() ? "" : ".").append(fraction);
  if (!take("eE", 1).empty()) {
    number.append("e").append(take("+-", 1));
    const std::string_view exponent = take(digits);
    if (exponent.empty()) return std::nullopt;
    number += exponent;
  }
  take(" ");
  return text.empty() ? std::optional(number) : std::nullopt;
}

Failure in_column(Failure failure, std::string_view column) {
  if (column.empty()) return failure;
  constexpr size_t max_message_characters = 500;
  failure.message =
      fmt::format(R"(column "{}": {:.{}})", column, failure.message, max_message_characters);
  failure.column = column;
  return failure;
}

}  // namespace weir::rows
