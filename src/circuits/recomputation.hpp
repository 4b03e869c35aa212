#pragma once

#include <duckdb/planner/logical_operator.hpp>

#include "circuits/bag.hpp"

namespace weir::circuits {

/// For window functions and the aggregates that have no totals. It keeps each key's rows and
/// results, has DuckDB compute again the keys that have changed, and gives the difference.
struct Recomputation {
  using Plan = duckdb::unique_ptr<duckdb::LogicalOperator>;
  /// The table index of the scan that `plan` is given.
  static constexpr size_t scan_index = 0;

  Layout layout;
  /// The scan has the rows' columns, and then a number for their key. The result must have the
  /// operator's columns, and then that number.
  std::function<Plan(Plan scan)> plan;
  /// It is computed even if there are no rows.
  bool is_global = false;
  std::optional<Expiry> expiry;
  Heading input;
};

[[nodiscard]] Factory make_recomputation(Recomputation recomputation);

}  // namespace weir::circuits
