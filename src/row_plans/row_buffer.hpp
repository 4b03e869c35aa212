#pragma once

#include <optional>

#include "row_plans/runtime.hpp"

namespace weir::row_plans {

/// Rows of one width, counted against an allowance.
class RowBuffer {
 public:
  /// Without a width, it has that of the whole rows that it is given.
  explicit RowBuffer(Allowance& allowance, size_t width = 0) : charge_(allowance), width_(width) {}

  [[nodiscard]] size_t size() const { return count_; }
  /// Valid until a row is added.
  [[nodiscard]] rows::RowView operator[](size_t row) const {
    return {cells_.data() + row * width_, width_};
  }
  /// All the rows, one after another.
  [[nodiscard]] rows::RowView values() const { return cells_; }
  /// The row is `first` and then `second`.
  void add(Cells first, Cells second = {});
  void add(rows::RowView row);
  void replace(size_t row, Cells first, Cells second);
  void clear();

 private:
  [[nodiscard]] size_t row_bytes() const;

  Charge charge_;
  size_t width_;
  size_t count_ = 0;
  std::vector<rows::Datum> cells_;
};

/// Numbers distinct rows, in the order in which they first came. NULLs are equal here.
class KeySet {
 public:
  KeySet(Allowance& allowance, size_t width) : keys_(allowance, width) {}

  [[nodiscard]] size_t size() const { return keys_.size(); }
  [[nodiscard]] rows::RowView operator[](size_t number) const { return keys_[number]; }
  [[nodiscard]] std::optional<size_t> find(Cells key) const;
  /// Its number, and whether it is new.
  std::pair<size_t, bool> insert(Cells key);
  void clear();

 private:
  struct Slot {
    uint32_t hash = 0;
    /// From 1, or 0 if the slot is free.
    uint32_t number = 0;
  };

  /// The key's slot, or the free one where it belongs.
  [[nodiscard]] size_t slot_of(Cells key, uint32_t hash) const;
  void grow();

  RowBuffer keys_;
  std::vector<Slot> slots_;
};

}  // namespace weir::row_plans
