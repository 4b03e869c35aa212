#pragma once

#include "dialect/values.hpp"

namespace weir::sql {

constexpr int64_t microseconds_in_day = 86'400'000'000;
constexpr int days_in_month = 30;

/// What intervals are ordered by: their microseconds, with 30 days to a month.
[[nodiscard]] inline Int128 span_of(Interval interval) {
  return (Int128{interval.months} * days_in_month + interval.days) * microseconds_in_day +
         interval.microseconds;
}

/// The same span in parts of one sign, of which the greater hold all that they can.
[[nodiscard]] Interval justify(Interval interval);

}  // namespace weir::sql
