#pragma once

#include <mutex>

#include "base/result.hpp"

namespace weir::server {

/// Collects the reasons to stop: SIGTERM, SIGINT, or a failure that the server cannot work on with.
/// Make it before any other thread, so that they all inherit its signal mask.
class StopRequest {
 public:
  StopRequest();

  /// Ends `wait`. Only the first failure is kept. Thread-safe.
  void report(const Error& failure);

  /// Blocks until there is a reason to stop. After that, a signal ends the process at once.
  void wait();

  /// The failure that was reported, if any. Thread-safe.
  [[nodiscard]] Status outcome() const;

 private:
  mutable std::mutex mutex_;
  Status outcome_;
};

}  // namespace weir::server
