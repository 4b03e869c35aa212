#pragma once

#include "dialect/duckdb_errors.hpp"
#include "row_plans/memory.hpp"
#include "rows/datum.hpp"

namespace weir::routines {

/// Rows of one width, kept for a loop, a cursor or a function's result.
class RowBuffer {
 public:
  explicit RowBuffer(row_plans::Allowance& allowance) : charge_(allowance) {}

  void add(rows::RowView row) {
    size_t added_bytes = row.size_bytes();
    for (const rows::Datum& value : row) added_bytes += rows::heap_bytes(value);
    charge_.add(added_bytes);
    cells_.insert(cells_.end(), row.begin(), row.end());
    width_ = row.size();
    ++count_;
  }

  void clear() {
    charge_.clear();
    count_ = 0;
    cells_.clear();
    if (cells_.capacity() > max_idle_cells) cells_.shrink_to_fit();
  }

  [[nodiscard]] size_t size() const { return count_; }
  [[nodiscard]] rows::RowView operator[](size_t index) const {
    return rows::RowView(cells_).subspan(index * width_, width_);
  }

 private:
  static constexpr size_t max_idle_cells = 4096;

  row_plans::Charge charge_;
  rows::Row cells_;
  size_t width_ = 0;
  size_t count_ = 0;
};

}  // namespace weir::routines
