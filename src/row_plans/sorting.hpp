#pragma once

#include "row_plans/runtime.hpp"

namespace weir::row_plans {

struct Direction {
  bool is_descending = false;
  bool are_nulls_first = false;
};

/// The order of two rows by their first values: below, at or above zero.
[[nodiscard]] int compare_rows(rows::RowView left, rows::RowView right,
                               std::span<const Direction> directions);

/// Reads all of `input` before it gives a row, and keeps the order of rows whose keys are equal.
/// If `needed` is a cell that has a count, it holds only so many, and ties may go either way.
[[nodiscard]] OperatorPointer sort(Runtime& runtime, OperatorPointer input, Tuple keys,
                                   std::vector<Direction> directions, Carried columns,
                                   const rows::Datum* needed = nullptr);

}  // namespace weir::row_plans
