#pragma once

#include "row_plans/machine.hpp"

namespace weir::row_writes {

/// Rows that a statement holds until it has found them all, one after another.
class RowBuffer {
 public:
  explicit RowBuffer(row_plans::Machine& machine)
      : max_bytes_(machine.transaction().database().streams().memory().capacity_bytes() / 8) {}

  /// Raises 53200 if they outgrow their share of the memory.
  void add(rows::RowView row) {
    for (const rows::Datum& value : row) {
      values_.push_back(value);
      if (value.kind() >= rows::Datum::Kind::long_bytes) heap_bytes_ += rows::heap_bytes(value);
    }
    if (heap_bytes_ + values_.size() * sizeof(rows::Datum) > max_bytes_) refuse_size();
  }

  void clear() {
    values_.clear();
    heap_bytes_ = 0;
    if (values_.capacity() > kept_values) values_.shrink_to_fit();
  }

  /// Valid until the next change.
  [[nodiscard]] rows::RowView values() const { return values_; }

 private:
  static constexpr size_t kept_values = 4096;

  [[noreturn]] static void refuse_size();

  const size_t max_bytes_;
  rows::Row values_;
  size_t heap_bytes_ = 0;
};

}  // namespace weir::row_writes
