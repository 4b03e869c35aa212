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
  /// If it is set, each group is a session; see `make_session_aggregate`.
  std::optional<int64_t> session_gap;
};

[[nodiscard]] Factory make_aggregate(Aggregation aggregation);

/// Gives a row for each session of rows that are never taken back, and keeps only its totals. The
/// last group column is a time rounded down to a multiple of the gap, so rows that share it share a
/// session; in the result it means nothing. The last two measures are the least and the greatest
/// time, and none is DISTINCT. The expiry's frontier is that of the time.
[[nodiscard]] Factory make_session_aggregate(Aggregation aggregation);

}  // namespace weir::circuits
