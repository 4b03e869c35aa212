#include <bit>
#include <string_view>
#include <utility>

#include "pgwire/encoders.hpp"
#include "pgwire/types.hpp"

namespace weir::pgwire {
namespace {

using sql::Type;

template <typename Integer>
char* pack_integer(char* out, Integer value) {
  store_big_endian(out, value);
  return out + sizeof value;
}

char* pack_character(char* out, std::string_view text) {
  return pack_integer(out, text.empty() ? '\0' : text.front());
}

char* pack_float4(char* out, float value) {
  return pack_integer(out, std::bit_cast<uint32_t>(value));
}

char* pack_float8(char* out, double value) {
  return pack_integer(out, std::bit_cast<uint64_t>(value));
}

char* pack_number(char* out, sql::Number number) {
  // Least significant first. The point falls between two digits, so the first may be padded.
  uint16_t digits[12];
  int count = 0;
  constexpr uint16_t powers[] = {1, 10, 100, 1000, numeric_base};
  if (const int odd_places = number.scale % 4; odd_places > 0) {
    digits[count++] = number.magnitude % powers[odd_places] * powers[4 - odd_places];
    number.magnitude /= powers[odd_places];
  }
  for (; number.magnitude > 0; number.magnitude /= numeric_base) {
    digits[count++] = number.magnitude % numeric_base;
  }
  int last = 0;
  while (last < count && digits[last] == 0) ++last;
  out = pack_integer<int16_t>(out, count - last);
  out = pack_integer<int16_t>(out, count == last ? 0 : count - 1 - (number.scale + 3) / 4);
  out = pack_integer(out, number.is_negative ? numeric_negative : numeric_positive);
  out = pack_integer<int16_t>(out, number.scale);
  while (count > last) out = pack_integer(out, digits[--count]);
  return out;
}

template <typename Integer, Integer Epoch>
char* pack_moment(char* out, Integer value) {
  if (value == sql::infinite<Integer>) return pack_integer(out, value);
  // Nothing that early is a finite value to PostgreSQL either.
  constexpr Integer earliest = std::numeric_limits<Integer>::min();
  return pack_integer<Integer>(out, value < earliest + Epoch ? earliest : value - Epoch);
}

char* pack_zoned_time(char* out, sql::ZonedTime time) {
  return pack_integer(pack_integer(out, time.microseconds), -time.seconds_east);
}

char* pack_interval(char* out, sql::Interval interval) {
  out = pack_integer(out, interval.microseconds);
  return pack_integer(pack_integer(out, interval.days), interval.months);
}

char* pack_uuid(char* out, sql::Uuid uuid) {
  return pack_integer(pack_integer(out, uuid.high), uuid.low);
}

}  // namespace

ValueEncoder binary_encoder(Type type) {
  // clang-format off
  switch (type) {
    case Type::boolean: return encode<char, pack_integer>;
    case Type::int2: return encode<int16_t, pack_integer>;
    case Type::int4: return encode<int32_t, pack_integer>;
    case Type::int8:
    case Type::time: return encode<int64_t, pack_integer>;
    case Type::float4: return encode<float, pack_float4>;
    case Type::float8: return encode<double, pack_float8>;
    case Type::numeric: return encode<sql::Number, pack_number>;
    case Type::oid: return encode<uint32_t, pack_integer>;
    case Type::text:
    case Type::varchar:
    case Type::name:
    case Type::json:
    case Type::bytea: return text_encoder(Type::text);
    case Type::character: return encode<std::string_view, pack_character>;
    case Type::date: return encode<int32_t, pack_moment<int32_t, epoch_days>>;
    case Type::timetz: return encode<sql::ZonedTime, pack_zoned_time>;
    case Type::timestamp:
    case Type::timestamptz: return encode<int64_t, pack_moment<int64_t, epoch_microseconds>>;
    case Type::interval: return encode<sql::Interval, pack_interval>;
    case Type::uuid: return encode<sql::Uuid, pack_uuid>;
  }
  // clang-format on
  std::unreachable();
}

}  // namespace weir::pgwire
