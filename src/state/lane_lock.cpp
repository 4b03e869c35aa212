#include "state/lane_lock.hpp"

#include <chrono>

namespace weir::state {

void LaneLock::take(const std::function<void()>& patience) {
  if (try_take()) return;
  // Most holders are done in microseconds, and once one waiter sleeps, all who come after must too.
  constexpr int most_spins = 500;
  for (int spins = 0; spins < most_spins && !is_awaited(); ++spins) {
    __builtin_ia32_pause();
    if (status_.load(std::memory_order_relaxed) == Status::free && try_take()) return;
  }
  std::unique_lock lock(mutex_);
  for (Status seen = status_; seen != Status::awaited;) {
    const Status next = seen == Status::free ? Status::held : Status::awaited;
    if (!status_.compare_exchange_weak(seen, next)) continue;
    if (next == Status::held) return;
    break;
  }
  Waiter waiter;
  waiters_.push_back(&waiter);
  constexpr std::chrono::milliseconds interval(5);
  while (!waiter.wake.wait_for(lock, interval, [&] { return waiter.has_lock; })) {
    if (!patience) continue;
    lock.unlock();
    try {
      patience();
    } catch (...) {
      give_up(waiter);
      throw;
    }
    lock.lock();
  }
}

void LaneLock::give_up(Waiter& waiter) {
  {
    const std::scoped_lock lock(mutex_);
    if (!waiter.has_lock) {
      std::erase(waiters_, &waiter);
      if (waiters_.empty()) status_ = Status::held;
      return;
    }
  }
  release();
}

void LaneLock::release() {
  Status expected = Status::held;
  if (status_.compare_exchange_strong(expected, Status::free, std::memory_order_release)) return;
  const std::scoped_lock lock(mutex_);
  if (waiters_.empty()) {
    status_ = Status::free;
    return;
  }
  Waiter& next = *waiters_.front();
  waiters_.pop_front();
  if (waiters_.empty()) status_ = Status::held;
  next.has_lock = true;
  next.wake.notify_one();
}

}  // namespace weir::state
