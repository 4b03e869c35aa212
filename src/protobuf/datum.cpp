#include "protobuf/datum.hpp"

#include <chrono>

#include "schema/decimal.hpp"

namespace weir::protobuf {
namespace {

using Kind = Datum::Kind;
using schema::Decimal;

constexpr int32_t max_exact_scale = 38;
constexpr Problem outside_calendar = "is outside the years 1 to 9999";

Problem read_scalar(Type type, const Token& token, Datum& datum) {
  const uint64_t bits = token.bits;
  switch (type) {
    case Type::float64:
      datum = {.kind = Kind::real, .real = std::bit_cast<double>(bits)};
      return nullptr;
    case Type::float32:
      datum = {.kind = Kind::real, .real = std::bit_cast<float>(static_cast<uint32_t>(bits))};
      return nullptr;
    case Type::string:
    case Type::bytes:
      datum = {.kind = type == Type::string ? Kind::text : Kind::blob, .bytes = token.bytes};
      return nullptr;
    case Type::boolean:
      datum = {.number = bits != 0};
      return nullptr;
    case Type::sfixed32:
      datum = {.number = static_cast<int32_t>(bits)};
      return nullptr;
    case Type::int32:
    case Type::enumeration:
    case Type::int64:
    case Type::sfixed64:
      datum = {.number = static_cast<int64_t>(bits)};
      break;
    case Type::sint32:
    case Type::sint64:
      datum = {.number = unzigzag(bits)};
      break;
    default:
      datum = {.number = bits};
  }
  const bool is_int32 = type == Type::int32 || type == Type::sint32 || type == Type::enumeration;
  const bool fits = is_int32 ? datum.number == static_cast<int32_t>(datum.number)
                             : type != Type::uint32 || bits <= UINT32_MAX;
  return fits ? nullptr : "has a number that does not fit in its 32 bits";
}

bool is_between(int64_t value, int64_t least, int64_t greatest) {
  return value >= least && value <= greatest;
}

Problem read_date(int64_t year, int64_t month, int64_t day, Datum& datum) {
  const std::chrono::year_month_day date =
      std::chrono::year(static_cast<int>(year)) / static_cast<int>(month) / static_cast<int>(day);
  if (!is_between(year, 1, 9999) || !is_between(month, 1, 12) || !is_between(day, 1, 31) ||
      !date.ok()) {
    return "is not a whole date of the years 1 to 9999";
  }
  const __int128 days = std::chrono::sys_days(date).time_since_epoch().count();
  datum = {.kind = Kind::instant, .number = days * nanoseconds_per_day};
  return nullptr;
}

Problem read_well_known(Meaning meaning, ByteView message, Datum& datum) {
  SmallMessage fields;
  if (const Problem problem = read_small(message, fields)) return problem;
  const size_t count = meaning == Meaning::time_of_day                                 ? 4
                       : meaning == Meaning::timestamp || meaning == Meaning::duration ? 2
                                                                                       : 3;
  int64_t numbers[4] = {};
  for (size_t place = 0; place < count; ++place) {
    const Wire wire = meaning == Meaning::decimal && place == 0 ? Wire::sized : Wire::varint;
    if (fields[place].number != 0 && fields[place].wire != wire) return wrong_wire_type;
    numbers[place] = static_cast<int64_t>(fields[place].bits);
  }
  const auto [first, second, third, fourth] = numbers;
  constexpr int64_t max_nanos = nanoseconds_per_second - 1;
  const __int128 nanoseconds = __int128{first} * nanoseconds_per_second + second;
  switch (meaning) {
    case Meaning::timestamp:
      datum = {.kind = Kind::instant, .number = nanoseconds};
      if (!is_between(first, first_second, last_second)) return outside_calendar;
      return is_between(second, 0, max_nanos) ? nullptr : "is not a valid Timestamp";
    case Meaning::duration:
      datum = {.kind = Kind::interval, .number = nanoseconds};
      return is_between(first, -max_duration_seconds, max_duration_seconds) &&
                     is_between(second, first > 0 ? 0 : -max_nanos, first < 0 ? 0 : max_nanos)
                 ? nullptr
                 : "is not a valid Duration";
    case Meaning::date:
      return read_date(first, second, third, datum);
    case Meaning::time_of_day:
      datum = {.kind = Kind::time,
               .number = ((__int128{first} * 60 + second) * 60 + third) * nanoseconds_per_second +
                         fourth};
      return first >= 0 && is_between(second, 0, 59) && is_between(third, 0, 59) &&
                     is_between(fourth, 0, max_nanos) && datum.number <= nanoseconds_per_day
                 ? nullptr
                 : "is not a time of day";
    case Meaning::decimal:
      datum = {
          .kind = Kind::decimal, .bytes = fields[0].bytes, .scale = static_cast<int32_t>(third)};
      // One that is short needs no conversion to show that it is within the limits.
      return (datum.bytes.size() <= sizeof(__int128) && is_between(third, 0, max_exact_scale)) ||
                     Decimal::from_bytes(datum.bytes, third)
                 ? nullptr
                 : "is a decimal with too many digits";
    default:
      datum = {.kind = Kind::interval,
               .number = __int128{third} * 1'000,
               .months = static_cast<int32_t>(first),
               .days = static_cast<int32_t>(second)};
      return datum.months == first && datum.days == second ? nullptr : "is not a valid interval";
  }
}

template <typename T>
void append_fixed(T value, Bytes& to) {
  to.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void append_scalar(Type type, const Datum& datum, Bytes& to) {
  const auto bits = static_cast<uint64_t>(datum.number);
  if (type == Type::float64) return append_fixed(datum.real, to);
  if (type == Type::float32) return append_fixed(static_cast<float>(datum.real), to);
  if (wire_of(type) == Wire::sized) return append_sized(to, datum.bytes);
  if (wire_of(type) == Wire::fixed64) return append_fixed(bits, to);
  if (wire_of(type) == Wire::fixed32) return append_fixed(static_cast<uint32_t>(bits), to);
  const bool is_zigzag = type == Type::sint32 || type == Type::sint64;
  append_varint(to, is_zigzag ? zigzag(static_cast<int64_t>(bits)) : bits);
}

/// As the fields from 1 on.
void append_numbers(std::initializer_list<__int128> numbers, Bytes& to) {
  for (uint32_t field = 1; const __int128 number : numbers) {
    if (number != 0) {
      append_tag(to, field, Wire::varint);
      append_varint(to, static_cast<uint64_t>(number));
    }
    ++field;
  }
}

Problem append_well_known(Meaning meaning, const Datum& datum, Bytes& to) {
  const __int128 total = datum.number + __int128{datum.days} * nanoseconds_per_day;
  auto seconds = static_cast<int64_t>(total / nanoseconds_per_second);
  auto nanos = static_cast<int64_t>(total - __int128{seconds} * nanoseconds_per_second);
  if (datum.kind == Kind::instant) {
    if (nanos < 0) {
      --seconds;
      nanos += nanoseconds_per_second;
    }
    if (!is_between(seconds, first_second, last_second)) return outside_calendar;
  }
  switch (meaning) {
    case Meaning::duration:
      if (datum.months != 0) return "has months, which a Duration cannot hold";
      if (std::abs(seconds) > max_duration_seconds) return "is longer than a Duration can be";
      [[fallthrough]];
    case Meaning::timestamp:
      append_numbers({seconds, nanos}, to);
      break;
    case Meaning::date: {
      const std::chrono::year_month_day date(
          std::chrono::sys_days(std::chrono::days(seconds / 86'400)));
      append_numbers({int(date.year()), unsigned(date.month()), unsigned(date.day())}, to);
      break;
    }
    case Meaning::time_of_day:
      append_numbers({seconds / 3'600, seconds / 60 % 60, seconds % 60, nanos}, to);
      break;
    case Meaning::decimal:
      append_tag(to, 1, Wire::sized);
      append_sized(to, datum.bytes);
      append_numbers({0, 0, datum.scale}, to);
      break;
    default:
      append_numbers({datum.months, datum.days, datum.number / 1'000}, to);
  }
  return nullptr;
}

}  // namespace

Problem read_datum(const Field& field, const Token& token, Datum& datum) {
  return field.meaning == Meaning::scalar ? read_scalar(field.type, token, datum)
                                          : read_well_known(field.meaning, token.bytes, datum);
}

Problem append_datum(const Field& field, const Datum& datum, Bytes& to) {
  if (field.meaning != Meaning::scalar) return append_well_known(field.meaning, datum, to);
  append_scalar(field.type, datum, to);
  return nullptr;
}

std::string digits_of(const Datum& datum) {
  const Bytes bytes =
      datum.kind == Kind::integer ? schema::store_signed(datum.number) : Bytes(datum.bytes);
  return Decimal::from_bytes(bytes, datum.scale)->to_text();
}

bool rescale(const Datum& datum, int scale, __int128& units) {
  units = datum.number;
  if (datum.bytes.size() > sizeof units) {
    std::optional<Decimal> wide = Decimal::from_bytes(datum.bytes, datum.scale);
    if (!wide->rescale(scale)) return false;
    const Bytes bytes = wide->to_bytes();
    if (bytes.size() > sizeof units) return false;
    units = schema::load_signed(bytes);
    return true;
  }
  if (datum.kind == Kind::decimal) units = schema::load_signed(datum.bytes);
  for (int place = datum.scale; place < scale && units != 0; ++place) {
    if (__builtin_mul_overflow(units, 10, &units)) return false;
  }
  for (int place = datum.scale; place > scale && units != 0; --place) {
    if (units % 10 != 0) return false;
    units /= 10;
  }
  return true;
}

Datum make_decimal(__int128 units, int32_t scale, Bytes& storage) {
  storage = schema::store_signed(units);
  return {.kind = Kind::decimal, .bytes = storage, .scale = scale};
}

Problem parse_decimal(ByteView text, Datum& datum, Bytes& storage) {
  const std::optional<Decimal> number = Decimal::parse(text);
  if (!number) return "is not a decimal number of up to 1,000 digits";
  storage = number->to_bytes();
  datum = {.kind = Kind::decimal, .bytes = storage, .scale = number->scale()};
  return nullptr;
}

}  // namespace weir::protobuf
