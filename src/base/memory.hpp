#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "base/result.hpp"

namespace weir {

class MemoryBudget;

/// A share of the budget, returned on destruction. It must not outlive its budget.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Reservation&& other) noexcept
      : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
  Reservation& operator=(Reservation other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Reservation() { shrink_to(0); }

  [[nodiscard]] size_t bytes() const { return bytes_; }
  /// Gives back whatever is held beyond `bytes`.
  void shrink_to(size_t bytes);

 private:
  friend class MemoryBudget;
  Reservation(MemoryBudget& budget, size_t bytes) : budget_(&budget), bytes_(bytes) {}

  MemoryBudget* budget_ = nullptr;
  size_t bytes_ = 0;
};

/// The server's one memory budget. Whatever grows with load is reserved here before it is
/// allocated, and a reservation that has to wait is back-pressure. Thread-safe.
class MemoryBudget {
 public:
  explicit MemoryBudget(size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}
  /// What a waiter has captured may still give memory back as it goes.
  ~MemoryBudget() { std::exchange(waiters_, {}).clear(); }

  [[nodiscard]] std::optional<Reservation> try_reserve(size_t bytes);

  /// Calls `granted` once `bytes` are free: at once, or on the thread that frees them, so it should
  /// only post. A caller must not wait while it holds memory that only its own progress would free,
  /// and must refuse work larger than `largest_wait_bytes()`.
  void reserve(size_t bytes, Callback<Reservation> granted);

  /// Counts memory that is needed for others to be freed, even if that overdraws the budget.
  [[nodiscard]] Reservation overdraw(size_t bytes);

  [[nodiscard]] size_t capacity_bytes() const { return capacity_bytes_; }
  [[nodiscard]] size_t used_bytes() const;

  /// Caches and queries each keep to their part, which leaves the rest for requests in flight.
  [[nodiscard]] size_t cache_bytes() const { return capacity_bytes_ / 4; }
  [[nodiscard]] size_t query_bytes() const { return capacity_bytes_ / 8 * 3; }
  [[nodiscard]] size_t largest_wait_bytes() const { return capacity_bytes_ / 4; }

 private:
  friend class Reservation;
  void release(size_t bytes);

  struct Waiter {
    size_t bytes;
    Callback<Reservation> granted;
  };

  const size_t capacity_bytes_;
  mutable std::mutex mutex_;
  size_t used_bytes_ = 0;
  std::deque<Waiter> waiters_;
};

}  // namespace weir
