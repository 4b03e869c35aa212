#include "pgwire/types.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "pgwire/reader.hpp"

namespace weir::pgwire {
namespace {

using sql::Argument;
using sql::Condition;
using sql::Literal;
using sql::Type;

constexpr uint32_t unknown_oid = 705;
constexpr int32_t max_zone_seconds = 16 * 3600 - 1;

/// A type's first row is what results use. The others are further names that parameters can have:
/// name, oid, bpchar, varchar and jsonb.
constexpr WireType wire_types[] = {{16, Type::boolean, 1},
                                   {21, Type::int2, 2},
                                   {23, Type::int4, 4},
                                   {20, Type::int8, 8},
                                   {700, Type::float4, 4},
                                   {701, Type::float8, 8},
                                   {1700, Type::numeric, -1},
                                   {25, Type::text, -1},
                                   {17, Type::bytea, -1},
                                   {1082, Type::date, 4},
                                   {1083, Type::time, 8},
                                   {1266, Type::timetz, 12},
                                   {1114, Type::timestamp, 8},
                                   {1184, Type::timestamptz, 8},
                                   {1186, Type::interval, 16},
                                   {2950, Type::uuid, 16},
                                   {114, Type::json, -1},
                                   {19, Type::text, -1},
                                   {object_id_oid, Type::int8, 4},
                                   {1042, Type::text, -1},
                                   {1043, Type::text, -1},
                                   {jsonb_oid, Type::json, -1}};

/// Spells the number as digits and an exponent, with as many places as it declares.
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
  return Literal{fmt::format("{}{}e{}", sign == numeric_negative ? "-" : "", digits, -places)};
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
      return type.oid == object_id_oid ? reader.integer<uint32_t>() : reader.integer<int64_t>();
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

}  // namespace

const WireType& wire_type(Type type) {
  return *std::ranges::find(wire_types, type, &WireType::type);
}

sql::Outcome<std::optional<WireType>> declared_type(uint32_t oid) {
  if (oid == 0 || oid == unknown_oid) return std::nullopt;
  const auto* found = std::ranges::find(wire_types, oid, &WireType::oid);
  if (found != std::end(wire_types)) return *found;
  return refuse(Condition::feature_not_supported,
                "parameters of the type with OID {} are not supported; send scalars, and a list as "
                "JSON text with a cast such as $1::json::bigint[]",
                oid);
}

sql::Outcome<Argument> decode_argument(const WireType& type, Format format, ByteView bytes) {
  if (format == Format::text) return Literal{std::string(bytes)};
  Reader reader(bytes);
  std::optional<Argument> argument = read_binary(type, reader, bytes.size());
  if (argument && reader.is_complete()) return std::move(*argument);
  return refuse(Condition::invalid_binary_representation,
                "incorrect binary data for a parameter of the type with OID {}", type.oid);
}

}  // namespace weir::pgwire
