#pragma once

#include <memory>
#include <mutex>

#include "base/runtime.hpp"

namespace weir::shard {

/// Calls `start(index, callback)` for each index below `count`, and `done` once all the callbacks
/// have been called, with the first failure if there was one.
template <typename Start>
void join_all(unsigned count, Start&& start, Callback<Status> done) {
  if (count == 0) return done({});
  struct Join {
    unsigned remaining;
    Callback<Status> done;
    std::mutex mutex;
    Status status;
  };
  const auto join = std::make_shared<Join>(count, std::move(done));
  for (unsigned index = 0; index < count; ++index) {
    start(index, Callback<Status>([join](Status status) {
            {
              const std::scoped_lock lock(join->mutex);
              if (join->status) join->status = std::move(status);
              if (--join->remaining > 0) return;
            }
            join->done(std::move(join->status));
          }));
  }
}

/// As `join_all`, but blocks.
template <typename Start>
[[nodiscard]] Status await_all(Runtime& runtime, unsigned count, Start&& start) {
  return runtime.await<Status>(
      [&](Callback<Status> done) { join_all(count, start, std::move(done)); });
}

}  // namespace weir::shard
