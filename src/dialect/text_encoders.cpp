#include "dialect/text_encoders.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstring>
#include <string_view>
#include <utility>

#include "dialect/intervals.hpp"
#include "dialect/lexer.hpp"

namespace weir::sql {
namespace {

constexpr uint64_t microseconds_in_second = 1'000'000;
constexpr char hex_digits[] = "0123456789abcdef";

char* write_text(char* out, std::string_view text) { return std::ranges::copy(text, out).out; }

char* write_boolean(char* out, bool value) { return write_text(out, value ? "t" : "f"); }

constexpr uint64_t eight_digits_end = 100'000'000;
static_assert(std::endian::native == std::endian::little);

/// The eight digits of `value`, one to a byte, split in halves three times with all parts at once.
/// Loops over digits would be mispredicted, as the lengths of values vary.
uint64_t spread_digits(uint64_t value) {
  const uint64_t fours = value / 10'000 | value % 10'000 << 32;
  const uint64_t hundreds = (fours * 10'486 >> 20) & 0x7f'0000'007f;
  const uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
  const uint64_t tens = (pairs * 103 >> 10) & 0xf'000f'000f'000f;
  return tens | (pairs - 10 * tens) << 8;
}

/// Writes all eight bytes, of which the first `count` are kept.
char* write_spread(char* out, uint64_t digits, int count) {
  digits |= 0x3030'3030'3030'3030;
  std::memcpy(out, &digits, sizeof digits);
  return out + count;
}

char* write_magnitude(char* out, uint64_t value) {
  if (value >= eight_digits_end) {
    out = write_magnitude(out, value / eight_digits_end);
    return write_spread(out, spread_digits(value % eight_digits_end), 8);
  }
  const uint64_t digits = spread_digits(value);
  const int zeros = std::countr_zero(digits | uint64_t{1} << 56) / 8;
  return write_spread(out, digits >> 8 * zeros, 8 - zeros);
}

template <typename Integer>
char* write_integer(char* out, Integer value) {
  const bool is_negative = std::cmp_less(value, 0);
  const auto bits = static_cast<uint64_t>(value);
  *out = '-';
  return write_magnitude(out + (is_negative ? 1 : 0), is_negative ? -bits : bits);
}

constexpr auto digit_pairs = [] {
  std::array<std::array<char, 2>, 100> pairs{};
  for (char value = 0; value < 100; ++value) {
    pairs[value] = {static_cast<char>('0' + value / 10), static_cast<char>('0' + value % 10)};
  }
  return pairs;
}();

/// Exactly `Width` digits, an even number, of a value that has no more.
template <int Width>
char* write_digits(char* out, uint64_t value) {
  if constexpr (Width > 2) write_digits<Width - 2>(out, value / 100);
  std::memcpy(out + Width - 2, &digit_pairs[Width > 2 ? value % 100 : value], 2);
  return out + Width;
}

char* write_field(char* out, char separator, uint64_t value) {
  *out = separator;
  return write_digits<2>(out + 1, value);
}

/// A point and up to six places, or nothing for zero.
char* write_millionths(char* out, uint64_t millionths) {
  if (millionths == 0) return out;
  *out = '.';
  const uint64_t digits = spread_digits(millionths * 100);
  return write_spread(out + 1, digits, 8 - std::countl_zero(digits) / 8);
}

/// The shortest digits that read back exactly, with an exponent where `%g` would use one.
template <typename Float>
char* write_float(char* out, Float value) {
  if (std::isnan(value)) return write_text(out, "NaN");
  if (std::isinf(value)) return write_text(out, value < 0 ? "-Infinity" : "Infinity");
  constexpr auto too_large = static_cast<Float>(sizeof(Float) == sizeof(float) ? 1e6 : 1e15);
  const Float size = std::abs(value);
  const bool is_plain = size == 0 || (size >= static_cast<Float>(1e-4) && size < too_large);
  return std::to_chars(out, out + max_scalar_bytes, value,
                       is_plain ? std::chars_format::fixed : std::chars_format::scientific)
      .ptr;
}

/// Most doubles were written with a few places. Up to 15 digits that read back exactly are also
/// the shortest, and finding them this way is quicker.
char* write_double(char* out, double value) {
  const double size = std::abs(value);
  if (!(size >= 1e-4 && size < 1e9)) return write_float(out, value);
  const auto millionths = static_cast<int64_t>(size * 1e6 + 0.25);
  if (static_cast<double>(millionths) / 1e6 != size) return write_float(out, value);
  if (value < 0) *out++ = '-';
  return write_millionths(write_integer(out, static_cast<uint32_t>(millionths / 1'000'000)),
                          millionths % 1'000'000);
}

char* write_number(char* out, Number number) {
  char buffer[48];
  char* first = std::end(buffer);
  for (; number.magnitude > UINT64_MAX; number.magnitude /= 10'000'000'000) {
    first -= 10;
    write_digits<10>(first, static_cast<uint64_t>(number.magnitude % 10'000'000'000));
  }
  for (auto rest = static_cast<uint64_t>(number.magnitude);
       rest > 0 || std::end(buffer) - first <= number.scale; rest /= 10) {
    *--first = static_cast<char>('0' + rest % 10);
  }
  if (number.is_negative) *out++ = '-';
  char* const point = std::end(buffer) - number.scale;
  out = std::copy(first, point, out);
  if (number.scale > 0) *out++ = '.';
  return std::copy(point, std::end(buffer), out);
}

char* write_bytea(char* out, std::string_view bytes) {
  out = write_text(out, "\\x");
  for (const unsigned char byte : bytes) {
    *out++ = hex_digits[byte >> 4];
    *out++ = hex_digits[byte & 15];
  }
  return out;
}

char* write_uuid(char* out, Uuid uuid) {
  for (int digit = 0; digit < 32; ++digit) {
    if (digit == 8 || digit == 12 || digit == 16 || digit == 20) *out++ = '-';
    *out++ = hex_digits[(digit < 16 ? uuid.high : uuid.low) >> (60 - digit % 16 * 4) & 15];
  }
  return out;
}

constexpr int64_t floor_divide(int64_t value, int64_t by) {
  return value / by - (value % by < 0 ? 1 : 0);
}

struct Day {
  /// 0 is 1 BC.
  int64_t year;
  unsigned month;
  unsigned day;
};

Day to_day(int64_t days_since_1970) {
  // std::chrono's years end at 32767, but the calendar repeats every 400.
  constexpr int64_t cycle_days = 146'097;
  const int64_t cycles = days_since_1970 / cycle_days;
  const std::chrono::year_month_day date{
      std::chrono::sys_days(std::chrono::days(days_since_1970 - cycles * cycle_days))};
  return {static_cast<int>(date.year()) + 400 * cycles, static_cast<unsigned>(date.month()),
          static_cast<unsigned>(date.day())};
}

char* write_day(char* out, Day day) {
  const int64_t year = day.year > 0 ? day.year : 1 - day.year;
  out = year < 10'000 ? write_digits<4>(out, year) : write_integer(out, year);
  return write_field(write_field(out, '-', day.month), '-', day.day);
}

char* write_era(char* out, Day day) { return day.year > 0 ? out : write_text(out, " BC"); }

char* write_infinity(char* out, int64_t sign) {
  return write_text(out, sign < 0 ? "-infinity" : "infinity");
}

char* write_date(char* out, int32_t days) {
  if (days == infinite<int32_t> || days == -infinite<int32_t>) {
    return write_infinity(out, days);
  }
  const Day day = to_day(days);
  return write_era(write_day(out, day), day);
}

char* write_time(char* out, uint64_t microseconds) {
  const uint64_t seconds = microseconds / microseconds_in_second;
  const uint64_t hours = seconds / 3600;
  out = hours < 100 ? write_digits<2>(out, hours) : write_integer(out, hours);
  out = write_field(write_field(out, ':', seconds / 60 % 60), ':', seconds % 60);
  return write_millionths(out, microseconds % microseconds_in_second);
}

char* write_zone(char* out, int64_t seconds_east) {
  const int64_t seconds = std::abs(seconds_east);
  out = write_field(out, seconds_east < 0 ? '-' : '+', seconds / 3600);
  if (seconds % 3600 != 0) out = write_field(out, ':', seconds / 60 % 60);
  return seconds % 60 != 0 ? write_field(out, ':', seconds % 60) : out;
}

char* write_zoned_time(char* out, ZonedTime time) {
  return write_zone(write_time(out, time.microseconds), time.seconds_east);
}

template <bool HasZone>
char* encode_timestamp(char* out, const ColumnValues& column, size_t row) {
  const auto instant = column.at<int64_t>(row);
  if (instant == infinite<int64_t> || instant == -infinite<int64_t>) {
    return write_infinity(out, instant);
  }
  const int64_t local = HasZone ? column.local_times[row] : instant;
  const Day day = to_day(floor_divide(local, microseconds_in_day));
  out = write_day(out, day);
  *out++ = ' ';
  out = write_time(out, (local % microseconds_in_day + microseconds_in_day) % microseconds_in_day);
  if (HasZone) out = write_zone(out, (local - instant) / int64_t{microseconds_in_second});
  return write_era(out, day);
}

char* write_interval(char* const start, Interval interval) {
  char* out = start;
  bool follows_negative = false;
  const auto begin_part = [&](int64_t amount) {
    if (out != start) *out++ = ' ';
    if (std::exchange(follows_negative, amount < 0) && amount > 0) *out++ = '+';
  };
  const std::pair<int32_t, std::string_view> parts[] = {
      {interval.months / 12, " year"}, {interval.months % 12, " mon"}, {interval.days, " day"}};
  for (const auto& [amount, unit] : parts) {
    if (amount == 0) continue;
    begin_part(amount);
    out = write_text(write_integer(out, amount), unit);
    if (amount != 1) *out++ = 's';
  }
  if (interval.microseconds == 0 && out != start) return out;
  begin_part(interval.microseconds);
  if (interval.microseconds >= 0) return write_time(out, interval.microseconds);
  *out = '-';
  return write_time(out + 1, -static_cast<uint64_t>(interval.microseconds));
}

}  // namespace

char* quote_element(char* const start, char* end) {
  const std::string_view text(start, end);
  if (!text.empty() && text.find_first_of("{},\"\\ \t\n\r\v\f") == std::string_view::npos &&
      !equal_ignoring_case(text, "null")) {
    return end;
  }
  const auto needs_escape = [](char byte) { return byte == '"' || byte == '\\'; };
  char* const quoted_end = end + 2 + std::ranges::count_if(text, needs_escape);
  char* out = quoted_end;
  *--out = '"';
  while (end != start) {
    *--out = *--end;
    if (needs_escape(*out)) *--out = '\\';
  }
  *start = '"';
  return quoted_end;
}

ValueEncoder text_encoder(Type type) {
  // clang-format off
  switch (type) {
    case Type::boolean: return encode<bool, write_boolean>;
    case Type::int2: return encode<int16_t, write_integer>;
    case Type::int4: return encode<int32_t, write_integer>;
    case Type::int8: return encode<int64_t, write_integer>;
    case Type::float4: return encode<float, write_float>;
    case Type::float8: return encode<double, write_double>;
    case Type::numeric: return encode<Number, write_number>;
    case Type::oid: return encode<uint32_t, write_integer>;
    case Type::text:
    case Type::varchar:
    case Type::name:
    case Type::character:
    case Type::json: return encode<std::string_view, write_text>;
    case Type::bytea: return encode<std::string_view, write_bytea>;
    case Type::date: return encode<int32_t, write_date>;
    case Type::time: return encode<uint64_t, write_time>;
    case Type::timetz: return encode<ZonedTime, write_zoned_time>;
    case Type::timestamp: return encode_timestamp<false>;
    case Type::timestamptz: return encode_timestamp<true>;
    case Type::interval: return encode<Interval, write_interval>;
    case Type::uuid: return encode<Uuid, write_uuid>;
  }
  // clang-format on
  std::unreachable();
}

}  // namespace weir::sql
