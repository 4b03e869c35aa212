#include "json_schema/temporal.hpp"

#include <absl/strings/ascii.h>

#include <array>
#include <duckdb/common/types/date.hpp>

namespace weir::json_schema {
namespace {

constexpr int64_t second_us = 1'000'000;

constexpr auto digit_pairs = [] {
  std::array<char, 200> pairs{};
  for (int value = 0; value < 100; ++value) {
    pairs[2 * value] = static_cast<char>('0' + value / 10);
    pairs[2 * value + 1] = static_cast<char>('0' + value % 10);
  }
  return pairs;
}();

char* write_pair(char* to, uint32_t value) {
  std::memcpy(to, &digit_pairs[2 * value], 2);
  return to + 2;
}

char* write_pair(char* to, char separator, uint32_t value) {
  *to = separator;
  return write_pair(to + 1, value);
}

/// Consumes text from the front, and remembers whether anything was amiss.
class TimeReader {
 public:
  explicit TimeReader(ByteView text) : rest_(text) {}

  template <typename T>
  std::optional<T> finish(const T& value) const {
    return is_sound_ && rest_.empty() ? std::optional(value) : std::nullopt;
  }

  ClockReading timestamp() {
    const Int128 midnight = Int128{date()} * day_ns;
    ClockReading reading = accept('T') || accept(' ') ? time() : ClockReading();
    reading.nanoseconds += midnight;
    return reading;
  }

  ClockReading time() {
    int64_t seconds = digits(2, 24) * 3600;
    const bool has_colons = accept(':');
    seconds += digits(2, 59) * 60;
    int64_t nanoseconds = 0;
    if (has_colons ? accept(':') : count_digits() > 0) {
      seconds += digits(2, 59);
      nanoseconds = fraction();
    }
    nanoseconds += seconds * second_ns;
    is_sound_ &= nanoseconds <= day_ns;
    return {nanoseconds, utc_offset()};
  }

  duckdb::interval_t interval() {
    const int overall = sign();
    is_sound_ &= accept('P') && !rest_.empty() && !rest_.ends_with('T');
    Int128 months = part('Y') * 12;
    months += part('M');
    Int128 days = part('W') * 7;
    days += part('D');
    Int128 nanoseconds = 0;
    if (accept('T')) {
      nanoseconds = part('H') * 3600 * second_ns;
      nanoseconds += part('M') * 60 * second_ns;
      if (!rest_.empty()) {
        const int direction = sign();
        const Int128 whole = Int128{number()} * second_ns;
        nanoseconds += direction * (whole + fraction());
        is_sound_ &= accept('S') && nanoseconds % 1000 == 0;
      }
    }
    duckdb::interval_t value{};
    is_sound_ &= !__builtin_mul_overflow(months, overall, &value.months) &&
                 !__builtin_mul_overflow(days, overall, &value.days) &&
                 !__builtin_mul_overflow(nanoseconds / 1000, overall, &value.micros);
    return value;
  }

 private:
  bool accept(char wanted) {
    if (rest_.empty() || absl::ascii_toupper(rest_.front()) != wanted) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int sign() {
    if (accept('-')) return -1;
    accept('+');
    return 1;
  }

  [[nodiscard]] size_t count_digits() const {
    return std::min(rest_.find_first_not_of("0123456789"), rest_.size());
  }

  int64_t digits(size_t count, int64_t greatest) {
    is_sound_ &= count > 0 && count <= 18 && count <= count_digits();
    if (!is_sound_) return 0;
    int64_t value = 0;
    for (const char digit : rest_.substr(0, count)) value = value * 10 + (digit - '0');
    rest_.remove_prefix(count);
    is_sound_ = value <= greatest;
    return is_sound_ ? value : 0;
  }

  int64_t number() { return digits(count_digits(), INT64_MAX); }

  /// In nanoseconds, if there is one.
  int64_t fraction() {
    if (!accept('.') && !accept(',')) return 0;
    const size_t count = std::min<size_t>(count_digits(), 9);
    const Int128 value = digits(count, second_ns) * power_of_ten(9 - static_cast<int>(count));
    while (accept('0')) continue;
    return static_cast<int64_t>(value);
  }

  int32_t date() {
    const bool is_signed = rest_.starts_with('+') || rest_.starts_with('-');
    const int direction = sign();
    const size_t year_digits = is_signed ? std::max<size_t>(count_digits(), 4) : 4;
    const auto year = static_cast<int32_t>(direction * digits(year_digits, 9'999'999));
    const bool has_hyphens = accept('-');
    const auto month = static_cast<int32_t>(digits(2, 12));
    is_sound_ &= accept('-') == has_hyphens;
    const auto day = static_cast<int32_t>(digits(2, 31));
    duckdb::date_t value(0);
    is_sound_ = is_sound_ && duckdb::Date::TryFromDate(year, month, day, value);
    return value.days;
  }

  int32_t utc_offset() {
    if (rest_.empty()) return 0;
    accept(' ');
    if (accept('Z')) return 0;
    if (accept('U')) {
      is_sound_ &= accept('T') && accept('C');
      return 0;
    }
    is_sound_ &= rest_.starts_with('+') || rest_.starts_with('-');
    const int direction = sign();
    int64_t seconds = digits(2, 23) * 3600;
    if (accept(':') || !rest_.empty()) seconds += digits(2, 59) * 60;
    if (accept(':')) seconds += digits(2, 59);
    return static_cast<int32_t>(direction * seconds);
  }

  /// The count that comes before `unit`, or 0 if something else comes next.
  Int128 part(char unit) {
    TimeReader ahead = *this;
    const int direction = ahead.sign();
    const int64_t count = ahead.number();
    if (!ahead.is_sound_ || !ahead.accept(unit)) return 0;
    *this = ahead;
    return Int128{direction} * count;
  }

  ByteView rest_;
  bool is_sound_ = true;
};

}  // namespace

char* write_date(char* to, int32_t days) {
  int32_t year = 0;
  int32_t month = 0;
  int32_t day = 0;
  duckdb::Date::Convert(duckdb::date_t(days), year, month, day);
  if (year < 0 || year > 9999) [[unlikely]] {
    *to++ = year < 0 ? '-' : '+';
    year = std::abs(year);
    if (year > 9999) to = write_decimal(to, year / 10'000, 0);
    year %= 10'000;
  }
  to = write_pair(write_pair(to, year / 100), year % 100);
  return write_pair(write_pair(to, '-', month), '-', day);
}

char* write_time(char* to, int64_t nanoseconds) {
  const auto seconds = static_cast<uint32_t>(nanoseconds / second_ns);
  const auto fraction = static_cast<uint32_t>(nanoseconds % second_ns);
  to = write_pair(to, seconds / 3600);
  to = write_pair(write_pair(to, ':', seconds / 60 % 60), ':', seconds % 60);
  if (fraction == 0) return to;
  to = write_pair(write_pair(to, '.', fraction / 10'000'000), fraction / 100'000 % 100);
  to = write_pair(write_pair(to, fraction / 1'000 % 100), fraction / 10 % 100);
  *to++ = static_cast<char>('0' + fraction % 10);
  return to - 3 * (int{fraction % 1'000 == 0} + int{fraction % 1'000'000 == 0});
}

char* write_utc_offset(char* to, int32_t seconds) {
  const uint32_t size = std::abs(seconds);
  to = write_pair(write_pair(to, seconds < 0 ? '-' : '+', size / 3600), ':', size / 60 % 60);
  return size % 60 == 0 ? to : write_pair(to, ':', size % 60);
}

char* write_interval(char* to, const duckdb::interval_t& interval) {
  const auto write_part = [&](int64_t count, char unit) {
    if (count == 0) return;
    to = write_decimal(to, count, 0);
    *to++ = unit;
  };
  *to++ = 'P';
  write_part(interval.months / 12, 'Y');
  write_part(interval.months % 12, 'M');
  write_part(interval.days, 'D');
  if (interval.micros == 0 && to[-1] != 'P') return to;
  *to++ = 'T';
  write_part(interval.micros / (3600 * second_us), 'H');
  write_part(interval.micros / (60 * second_us) % 60, 'M');
  const int64_t microseconds = interval.micros % (60 * second_us);
  if (microseconds == 0 && to[-1] != 'T') return to;
  to = write_decimal(to, microseconds, 6);
  while (to[-1] == '0') --to;
  if (to[-1] == '.') --to;
  *to++ = 'S';
  return to;
}

std::optional<ClockReading> read_timestamp(ByteView text) {
  TimeReader reader(text);
  return reader.finish(reader.timestamp());
}

std::optional<ClockReading> read_time(ByteView text) {
  TimeReader reader(text);
  return reader.finish(reader.time());
}

std::optional<duckdb::interval_t> read_interval(ByteView text) {
  TimeReader reader(text);
  return reader.finish(reader.interval());
}

}  // namespace weir::json_schema
