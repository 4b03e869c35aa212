#pragma once

#include <atomic>

#include "base/ids.hpp"

namespace weir::journal {

/// The counter from which every shard's records, and every cut, take their time. Thread-safe.
class LogicalClock {
 public:
  [[nodiscard]] LogicalTime tick() { return LogicalTime(++latest_); }
  [[nodiscard]] LogicalTime latest() const { return LogicalTime(latest_); }

  /// Makes every later tick come after `time`.
  void observe(LogicalTime time) {
    uint64_t seen = latest_;
    while (seen < time.value && !latest_.compare_exchange_weak(seen, time.value)) {
    }
  }

 private:
  std::atomic<uint64_t> latest_ = 0;
};

}  // namespace weir::journal
