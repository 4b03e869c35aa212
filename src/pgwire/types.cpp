#include "pgwire/types.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "dialect/pg_types.hpp"
#include "dialect/text_input.hpp"
#include "pgwire/reader.hpp"

namespace weir::pgwire {
namespace {

using sql::Argument;
using sql::Condition;
using sql::Literal;
using sql::Type;

constexpr uint32_t unknown_oid = 705;
constexpr uint32_t jsonb_oid = 3802;
constexpr int32_t max_zone_seconds = 16 * 3600 - 1;

/// `oid` is that of `type` or of its array.
WireType describe(const sql::PgType& type, uint32_t oid) {
  return oid == type.oid ? WireType{oid, type.type, type.bytes}
                         : WireType{oid, array_of(type.type), -1};
}

/// Spells the number with as many places as it declares.
std::optional<Argument> read_numeric(Reader& reader) {
  const size_t count = reader.count(sizeof(uint16_t));
  const int weight = reader.integer<int16_t>();
  const auto sign = reader.integer<uint16_t>();
  const int scale = reader.integer<uint16_t>();
  if (sign != numeric_positive && sign != numeric_negative) {
    return Literal{sign == 0xc000 ? "NaN" : "Infinity"};
  }
  std::string digits = "0";
  for (size_t index = 0; index < count; ++index) {
    const auto digit = reader.integer<uint16_t>();
    if (digit >= numeric_base) return std::nullopt;
    digits += fmt::format("{:04}", digit);
  }
  int places = 4 * (static_cast<int>(count) - weight - 1);
  for (; places > scale && digits.size() > 1 && digits.ends_with('0'); --places) digits.pop_back();
  // Longer padding could not be part of a number that fits, and a client must not dictate it.
  if (places < scale && scale - places < 100) {
    digits.append(scale - places, '0');
    places = scale;
  }
  const std::string_view minus = sign == numeric_negative ? "-" : "";
  if (places < 0 || places >= 100) return Literal{fmt::format("{}{}e{}", minus, digits, -places)};
  // DuckDB's cast refuses some numbers that fit if they have an exponent.
  digits.erase(0, digits.find_first_not_of('0'));
  digits = fmt::format("{:0>{}}", digits, places + 1);
  if (places > 0) digits.insert(digits.size() - places, ".");
  return Literal{std::string(minus) + digits};
}

template <typename Integer>
std::optional<Argument> read_moment(Reader& reader, Integer epoch) {
  const auto value = reader.integer<Integer>();
  if (value == std::numeric_limits<Integer>::max()) return int64_t{sql::infinite<Integer>};
  if (value == std::numeric_limits<Integer>::min()) return int64_t{-sql::infinite<Integer>};
  if (value >= sql::infinite<Integer> - epoch) return std::nullopt;
  return int64_t{value + epoch};
}

std::optional<Argument> read_time(Reader& reader, bool has_zone) {
  const auto microseconds = reader.integer<int64_t>();
  const int32_t seconds_west = has_zone ? reader.integer<int32_t>() : 0;
  if (microseconds < 0 || microseconds > day_microseconds || seconds_west < -max_zone_seconds ||
      seconds_west > max_zone_seconds) {
    return std::nullopt;
  }
  return has_zone ? Argument(sql::ZonedTime{microseconds, -seconds_west}) : microseconds;
}

std::optional<Argument> read_binary(const WireType& type, Reader& reader, size_t length) {
  switch (type.type) {
    case Type::boolean:
      return int64_t{reader.integer<int8_t>()};
    case Type::int2:
      return int64_t{reader.integer<int16_t>()};
    case Type::int4:
      return int64_t{reader.integer<int32_t>()};
    case Type::int8:
      return reader.integer<int64_t>();
    case Type::oid:
      return int64_t{reader.integer<uint32_t>()};
    case Type::float4:
      return double{std::bit_cast<float>(reader.integer<uint32_t>())};
    case Type::float8:
      return std::bit_cast<double>(reader.integer<uint64_t>());
    case Type::numeric:
      return read_numeric(reader);
    case Type::json:
      if (type.oid != jsonb_oid) return Literal{std::string(reader.bytes(length))};
      if (reader.integer<uint8_t>() != 1) return std::nullopt;
      return Literal{std::string(reader.bytes(length - 1))};
    case Type::text:
    case Type::varchar:
    case Type::name:
    case Type::character:
      // A regclass or the like, which can also be written as its number.
      if (type.bytes == 4) return Literal{std::to_string(reader.integer<uint32_t>())};
      return Literal{std::string(reader.bytes(length))};
    case Type::bytea:
      return std::string(reader.bytes(length));
    case Type::date:
      return read_moment(reader, epoch_days);
    case Type::time:
    case Type::timetz:
      return read_time(reader, type.type == Type::timetz);
    case Type::timestamp:
    case Type::timestamptz:
      return read_moment(reader, epoch_microseconds);
    case Type::interval: {
      const auto microseconds = reader.integer<int64_t>();
      const auto days = reader.integer<int32_t>();
      return sql::Interval{reader.integer<int32_t>(), days, microseconds};
    }
    case Type::uuid:
      return sql::Uuid{reader.integer<uint64_t>(), reader.integer<uint64_t>()};
  }
  std::unreachable();
}

std::unexpected<sql::Failure> refuse_binary(const WireType& type) {
  return refuse(Condition::invalid_binary_representation, "incorrect binary data for the type {}",
                sql::format_type(type.oid, -1));
}

sql::Outcome<Argument> decode_array(const WireType& type, ByteView bytes) {
  const sql::PgType& wanted = *sql::find_pg_type(type.oid);
  Reader reader(bytes);
  const auto dimensions = reader.integer<uint32_t>();
  if (dimensions > 1) return sql::refuse_dimensions();
  reader.integer<int32_t>();  // Whether any element is NULL.
  const auto element_oid = reader.integer<uint32_t>();
  const size_t count = dimensions == 1 ? reader.integer<uint32_t>() : 0;
  if (dimensions == 1) reader.integer<int32_t>();  // The first subscript, where lists have 1.
  if (count > bytes.size() / sizeof(int32_t)) return refuse_binary(type);
  WEIR_TRY(sql::check_array_length(count));
  // All kinds of text are one type here, so COPY cannot say which it wants.
  const sql::PgType* given = sql::find_pg_type(element_oid);
  if (element_oid != wanted.oid && (given == nullptr || given->oid != element_oid ||
                                    given->category != 'S' || wanted.category != 'S')) {
    return refuse(Condition::datatype_mismatch,
                  "binary data has array element type {} instead of expected {}", element_oid,
                  wanted.oid);
  }
  std::vector<Argument> elements(count);
  for (Argument& element : elements) {
    const auto length = reader.integer<uint32_t>();
    if (length == UINT32_MAX) continue;
    WEIR_LET(value,
             decode_argument(describe(wanted, wanted.oid), Format::binary, reader.bytes(length)));
    element = std::move(value);
  }
  if (!reader.is_complete()) return refuse_binary(type);
  return Argument(std::move(elements));
}

}  // namespace

WireType wire_type(Type type) {
  const uint32_t oid = oid_of(type);
  return describe(*sql::find_pg_type(oid), oid);
}

sql::Outcome<std::optional<WireType>> declared_type(uint32_t oid) {
  if (oid == 0 || oid == unknown_oid) return std::nullopt;
  if (const sql::PgType* found = sql::find_pg_type(oid)) return describe(*found, oid);
  return refuse(Condition::feature_not_supported,
                "parameters of the type with OID {} are not supported; send the value as text",
                oid);
}

sql::Outcome<Argument> decode_argument(const WireType& type, Format format, ByteView bytes) {
  if (format == Format::text) return Literal{std::string(bytes)};
  if (is_array(type.type)) return decode_array(type, bytes);
  Reader reader(bytes);
  std::optional<Argument> argument = read_binary(type, reader, bytes.size());
  if (argument && reader.is_complete()) return std::move(*argument);
  return refuse_binary(type);
}

}  // namespace weir::pgwire
