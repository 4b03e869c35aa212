#pragma once

#include <chrono>
#include <cstdint>

namespace weir {

/// The machine's time since 1970, as SQL's timestamps count it.
[[nodiscard]] inline int64_t wall_microseconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::floor<std::chrono::microseconds>(now).count();
}

/// An event that is dated further after its arrival moves no watermark and no window.
constexpr int64_t max_event_lead = std::chrono::microseconds(std::chrono::hours(1)).count();

}  // namespace weir
