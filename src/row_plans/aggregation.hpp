#pragma once

#include "row_plans/accumulators.hpp"
#include "row_plans/sorting.hpp"

namespace weir::row_plans {

struct AggregateCall {
  std::unique_ptr<Accumulator> accumulator;
  Tuple arguments;
  /// May be null.
  rows::ExpressionPointer filter;
  bool is_distinct = false;
  /// Of its ORDER BY.
  Tuple sort_keys;
  std::vector<Direction> directions;
};

/// `cells` has the keys and then the results. Without keys there is always one row.
[[nodiscard]] OperatorPointer aggregate(Runtime& runtime, OperatorPointer input, Tuple keys,
                                        std::vector<AggregateCall> calls,
                                        std::span<rows::Datum> cells);

}  // namespace weir::row_plans
