#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "base/ids.hpp"
#include "base/result.hpp"

namespace weir {

using Job = std::move_only_function<void()>;
using Duration = std::chrono::steady_clock::duration;
using Instant = std::chrono::steady_clock::time_point;

/// Runs jobs. With one thread it runs them one at a time, in the order posted. Thread-safe.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual void post(Job job) = 0;
  virtual void post_after(Duration delay, Job job) = 0;

  /// Waits for the running job and runs no other. Destruction does the same.
  virtual void stop() = 0;
};

/// How an executor's threads compete for a busy processor.
enum class Urgency {
  normal,
  /// Short jobs that an acknowledgement waits for. They get no more time, but get it sooner.
  prompt,
  background,
};

/// Time, threads and chance, injected so that a test can replay a run from a seed. Thread-safe.
class Runtime {
 public:
  virtual ~Runtime() = default;

  [[nodiscard]] virtual Instant now() = 0;
  [[nodiscard]] virtual Timestamp wall_time() = 0;
  [[nodiscard]] virtual uint64_t random() = 0;
  [[nodiscard]] virtual std::unique_ptr<Executor> make_executor(
      std::string_view name, unsigned threads, Urgency urgency = Urgency::normal) = 0;

  /// Calls `start` with a callback, blocks until that is called, and returns its argument.
  /// For threads that may block, so never for a shard's or a connection's.
  template <typename T, typename Start>
  T await(Start&& start) {
    struct Slot {
      std::optional<T> outcome;
      std::atomic<bool> filled;
    };
    auto slot = std::make_shared<Slot>();
    std::forward<Start>(start)(Callback<T>([slot](T outcome) {
      slot->outcome.emplace(std::move(outcome));
      slot->filled = true;
      slot->filled.notify_one();
    }));
    wait_for(slot->filled);
    return std::move(*slot->outcome);
  }

 protected:
  virtual void wait_for(const std::atomic<bool>& flag) = 0;
};

/// The machine's own clocks and threads.
Runtime& system_runtime();

}  // namespace weir
