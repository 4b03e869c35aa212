#pragma once

#include <vector>

#include "base/bytes.hpp"
#include "base/memory.hpp"

namespace weir::state {

/// Tells the budget of a changing amount of memory, in steps, so that most changes take no lock.
/// It overdraws: its owner has a limit of its own. Not thread-safe.
class Account {
 public:
  static constexpr size_t step_bytes = 64 * kib;

  explicit Account(MemoryBudget& budget) : budget_(budget) {}

  [[nodiscard]] size_t bytes() const { return steps_.size() * step_bytes; }

  void set(size_t bytes) {
    while (steps_.size() > bytes / step_bytes) steps_.pop_back();
    while (steps_.size() < bytes / step_bytes) steps_.push_back(budget_.overdraw(step_bytes));
  }

 private:
  MemoryBudget& budget_;
  std::vector<Reservation> steps_;
};

}  // namespace weir::state
