#pragma once

#include "row_plans/runtime.hpp"

namespace weir::row_plans {

/// A `tables::Search` whose values are computed each time. They have their columns' types.
struct SearchPlan {
  struct Bound {
    /// Null for none.
    rows::ExpressionPointer value;
    bool is_included = true;
  };

  size_t index = 0;
  Expressions equal;
  Bound least;
  Bound greatest;
  bool is_backward = false;
  /// Something relies on the order of the index.
  bool is_ordered = false;
  /// The values of the partition key, if they are known and `equal` does not have them all.
  Expressions partition_key;
};

/// `cells` has a place for each of the table's columns.
[[nodiscard]] OperatorPointer scan_table(Runtime& runtime, const tables::TableHandle& table,
                                         SearchPlan search, std::span<rows::Datum> cells);

}  // namespace weir::row_plans
