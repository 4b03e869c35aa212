#pragma once

#include "routines/query.hpp"
#include "routines/receiver.hpp"

namespace weir::routines {

/// It reads all its rows when it is opened, and lasts until its block is entered again.
struct Cursor {
  explicit Cursor(row_plans::RowBuffer& buffer) : rows(buffer) {}

  void close() {
    is_open = false;
    rows.clear();
  }

  row_plans::RowBuffer& rows;
  Layout layout;
  /// Of the current row, from 1.
  int64_t position = 0;
  bool is_open = false;
  /// If it was declared with one.
  std::optional<Query> query;
  std::vector<Variable*> parameters;
};

/// Raises if there is no such cursor.
[[nodiscard]] Variable& find_cursor(const Place& place, const plpgsql::Name& name);

}  // namespace weir::routines
