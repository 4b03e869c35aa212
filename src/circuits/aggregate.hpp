#pragma once

#include "circuits/bag.hpp"
#include "circuits/totals.hpp"

namespace weir::circuits {

/// GROUP BY. For each group that changes it takes back the old row and gives the new. It keeps each
/// group's totals, and for DISTINCT and for an extreme that can be taken back, each value's weight.
struct Aggregation {
  /// The groups' columns come first.
  Types input;
  size_t group_count = 0;
  std::vector<Measure> measures;
  bool is_append_only = false;
  /// It has a row even if it has no input.
  bool is_global = false;
  std::optional<Expiry> expiry;
  /// It gives each group just once, as that expires.
  bool waits_for_close = false;
  /// For EXCEPT and INTERSECT, whose two measures count each side: how often to give the group,
  /// without the measures.
  int64_t (*copies)(int64_t left, int64_t right) = nullptr;
};

[[nodiscard]] Factory make_aggregate(Aggregation aggregation);

}  // namespace weir::circuits
