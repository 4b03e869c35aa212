#pragma once

#include <vector>

#include "base/memory.hpp"

namespace weir::row_plans {

/// Counts what one machine's sorts and hash tables hold against the server's budget.
class Allowance {
 public:
  explicit Allowance(MemoryBudget& budget) : budget_(budget) {}

  /// Raises 53200 if there is no room, and then counts nothing.
  void take(size_t bytes) {
    if (used_bytes_ + bytes > granted_bytes_) grow(used_bytes_ + bytes);
    used_bytes_ += bytes;
  }
  void give_back(size_t bytes) {
    used_bytes_ -= bytes;
    if (!reservations_.empty()) shrink();
  }

 private:
  /// Small statements do not take the budget's lock.
  static constexpr size_t unreserved_bytes = 256 * 1024;

  void grow(size_t wanted_bytes);
  void shrink();

  MemoryBudget& budget_;
  size_t used_bytes_ = 0;
  size_t granted_bytes_ = unreserved_bytes;
  std::vector<Reservation> reservations_;
};

/// One container's part of an allowance, which must outlive it.
class Charge {
 public:
  explicit Charge(Allowance& allowance) : allowance_(allowance) {}
  ~Charge() { clear(); }
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;

  void add(size_t bytes) {
    allowance_.take(bytes);
    bytes_ += bytes;
  }
  void remove(size_t bytes) {
    allowance_.give_back(bytes);
    bytes_ -= bytes;
  }
  void clear() {
    if (bytes_ > 0) remove(bytes_);
  }

 private:
  Allowance& allowance_;
  size_t bytes_ = 0;
};

/// Empties `items`. It keeps room for a few, so that small statements allocate only once.
template <typename T>
void recycle(std::vector<T>& items) {
  constexpr size_t kept_bytes = 32 * 1024;
  if (items.capacity() * sizeof(T) > kept_bytes) {
    items = std::vector<T>();
  } else {
    items.clear();
  }
}

}  // namespace weir::row_plans
