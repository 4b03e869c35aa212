#pragma once

#include <mutex>
#include <set>
#include <string>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace weir::tier2 {

/// The objects that this process is putting, whose unfinished bytes a sweep must leave alone.
/// Thread-safe.
class PutsUnderWay {
 public:
  /// The put lasts as long as the pin.
  [[nodiscard]] Pin begin(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    return {this, [this, entry = names_.insert(name)](const void*) {
              const std::scoped_lock ending(mutex_);
              names_.erase(entry);
            }};
  }

  /// No put begins while `clear` runs.
  [[nodiscard]] Status unless_putting(const std::string& name,
                                      const std::function<Status()>& clear) {
    const std::scoped_lock lock(mutex_);
    return names_.contains(name) ? Status() : clear();
  }

 private:
  std::mutex mutex_;
  std::multiset<std::string> names_;
};

}  // namespace weir::tier2
