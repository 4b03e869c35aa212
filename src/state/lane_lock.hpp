#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace weir::state {

/// A lock that goes to its waiters in turn, and that any thread may release.
class LaneLock {
 public:
  [[nodiscard]] bool try_take() {
    Status expected = Status::free;
    return status_.compare_exchange_strong(expected, Status::held, std::memory_order_acquire);
  }
  /// Calls `patience`, unless it is empty, every few milliseconds, and gives up if that throws.
  void take(const std::function<void()>& patience);
  void release();

  [[nodiscard]] bool is_awaited() const {
    return status_.load(std::memory_order_relaxed) == Status::awaited;
  }

 private:
  /// It becomes and stops being `awaited` only under the mutex.
  enum class Status { free, held, awaited };
  struct Waiter {
    std::condition_variable wake;
    bool has_lock = false;
  };

  void give_up(Waiter& waiter);

  std::atomic<Status> status_ = Status::free;
  std::mutex mutex_;
  std::deque<Waiter*> waiters_;
};

}  // namespace weir::state
