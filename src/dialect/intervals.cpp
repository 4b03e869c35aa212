#include "dialect/intervals.hpp"

#include <algorithm>

namespace weir::sql {

Interval justify(Interval interval) {
  Int128 rest = span_of(interval);
  const auto take = [&](int64_t unit) {
    const Int128 count = std::clamp<Int128>(rest / unit, INT32_MIN, INT32_MAX);
    rest -= count * unit;
    return static_cast<int32_t>(count);
  };
  return {take(days_in_month * microseconds_in_day), take(microseconds_in_day),
          static_cast<int64_t>(rest)};
}

}  // namespace weir::sql
