#include "base/memory.hpp"

#include <vector>

namespace weir {

void Reservation::shrink_to(size_t bytes) {
  if (bytes < bytes_) budget_->release(std::exchange(bytes_, bytes) - bytes);
}

std::optional<Reservation> MemoryBudget::try_reserve(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (used_bytes_ + bytes > capacity_bytes_) return std::nullopt;
  used_bytes_ += bytes;
  return Reservation(*this, bytes);
}

void MemoryBudget::reserve(size_t bytes, Callback<Reservation> granted) {
  WEIR_ASSERT(bytes <= largest_wait_bytes());
  {
    const std::scoped_lock lock(mutex_);
    if (!waiters_.empty() || used_bytes_ + bytes > capacity_bytes_) {
      waiters_.push_back({bytes, std::move(granted)});
      return;
    }
    used_bytes_ += bytes;
  }
  granted(Reservation(*this, bytes));
}

Reservation MemoryBudget::overdraw(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  used_bytes_ += bytes;
  return {*this, bytes};
}

size_t MemoryBudget::used_bytes() const {
  const std::scoped_lock lock(mutex_);
  return used_bytes_;
}

void MemoryBudget::release(size_t bytes) {
  std::vector<Waiter> ready;
  {
    const std::scoped_lock lock(mutex_);
    used_bytes_ -= bytes;
    while (!waiters_.empty() && used_bytes_ + waiters_.front().bytes <= capacity_bytes_) {
      used_bytes_ += waiters_.front().bytes;
      ready.push_back(std::move(waiters_.front()));
      waiters_.pop_front();
    }
  }
  for (Waiter& waiter : ready) waiter.granted(Reservation(*this, waiter.bytes));
}

}  // namespace weir
