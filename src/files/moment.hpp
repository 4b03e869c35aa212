#pragma once

#include <array>
#include <chrono>

#include "base/bytes.hpp"
#include "files/options.hpp"

namespace weir::files {

struct Day {
  int year = 0;
  int month = 0;
  int day = 0;

  friend bool operator==(const Day&, const Day&) = default;
};

/// A date, a time of day or both, as somebody wrote them.
struct Moment {
  bool has_date = false;
  bool has_time = false;
  /// Whether the text leaves the order of `parts` open. If not, they are year, month and day.
  bool is_order_open = false;
  bool has_short_year = false;
  bool is_dotted = false;
  /// `3:45` could as well be a duration or a score.
  bool is_terse_time = false;
  std::array<int, 3> parts{};
  int hour = 0;
  int minute = 0;
  int second = 0;
  /// The digits after the seconds' point, up to nine.
  ByteView fraction;
  std::optional<int> minutes_east;

  /// Nothing if the calendar has no such day. Short years run from 1969 to 2068, as in POSIX.
  [[nodiscard]] std::optional<Day> day(DateOrder order) const;
  [[nodiscard]] bool needs_nanoseconds() const;
};

[[gnu::always_inline]] inline std::optional<Day> Moment::day(DateOrder order) const {
  Day found{parts[0], parts[1], parts[2]};
  if (is_order_open && order == DateOrder::dmy) found = {parts[2], parts[1], parts[0]};
  if (is_order_open && order == DateOrder::mdy) found = {parts[2], parts[0], parts[1]};
  if (is_order_open && order == DateOrder::ymd && !has_short_year) return std::nullopt;
  if (has_short_year) found.year += found.year < 69 ? 2000 : 1900;
  if (found.year == 0 || !(std::chrono::year(found.year) / found.month / found.day).ok()) {
    return std::nullopt;
  }
  return found;
}

/// Takes ISO 8601, dates in numbers or with English names, twelve-hour clocks, and zones as offsets
/// or as the abbreviations that have one meaning. `moment` points into `text`.
[[nodiscard]] bool parse_moment(ByteView text, Moment& moment);

/// The ISO 8601 text for `20241231`, `20241231134500` or `20241231T134500Z`.
[[nodiscard]] std::optional<Bytes> expand_compact_date(ByteView text);

/// The unit, as decimal places of a second, in which an epoch number with so many digits before its
/// point falls between 1973 and 2286.
[[nodiscard]] std::optional<int> epoch_places(size_t whole_digits);

/// The milliseconds since 1970 of a date whose order is not open, in UTC unless it has a zone.
[[nodiscard]] std::optional<int64_t> parse_instant(ByteView text);

}  // namespace weir::files
