#pragma once

#include "dialect/duckdb_errors.hpp"
#include "rows/datum.hpp"

namespace weir::routines {

/// Rows of one width, kept for a loop, a cursor or a function's result.
class RowBuffer {
 public:
  /// For all that one machine's routines keep at once.
  static constexpr size_t max_total_bytes = size_t{256} << 20;

  /// `total_bytes` is shared with the machine's other buffers.
  explicit RowBuffer(size_t& total_bytes) : total_bytes_(total_bytes) {}

  void add(rows::RowView row) {
    size_t added_bytes = row.size_bytes();
    for (const rows::Datum& value : row) added_bytes += rows::heap_bytes(value);
    if (total_bytes_ + added_bytes > max_total_bytes) {
      sql::raise(sql::refuse(sql::Condition::program_limit_exceeded,
                             "the rows of routines' loops, cursors and results take over {} MiB",
                             max_total_bytes >> 20));
    }
    cells_.insert(cells_.end(), row.begin(), row.end());
    total_bytes_ += added_bytes;
    size_bytes_ += added_bytes;
    width_ = row.size();
    ++count_;
  }

  void clear() {
    total_bytes_ -= std::exchange(size_bytes_, 0);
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

  size_t& total_bytes_;
  size_t size_bytes_ = 0;
  rows::Row cells_;
  size_t width_ = 0;
  size_t count_ = 0;
};

}  // namespace weir::routines
