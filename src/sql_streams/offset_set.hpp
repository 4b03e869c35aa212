#pragma once

#include <vector>

#include "shard/requests.hpp"

namespace weir::sql_streams {

/// Some of a partition's offsets, as ranges.
class OffsetSet {
 public:
  void add(shard::OffsetRange range);
  /// Leaves only the offsets below `offset`.
  void remove_from(Offset offset);
  /// Fills the narrowest gaps until at most `max_ranges` are left.
  void coarsen(size_t max_ranges);

  /// The least offset from `offset` on that is not in the set.
  [[nodiscard]] Offset next_missing(Offset offset) const;
  /// The longest range with a missing `offset` and none of the set.
  [[nodiscard]] shard::OffsetRange gap_at(Offset offset) const;
  [[nodiscard]] bool overlaps(shard::OffsetRange range) const;
  [[nodiscard]] const std::vector<shard::OffsetRange>& ranges() const { return ranges_; }
  [[nodiscard]] size_t size_bytes() const {
    return sizeof *this + ranges_.size() * sizeof ranges_[0];
  }

 private:
  /// In order, and apart from each other.
  std::vector<shard::OffsetRange> ranges_;
};

}  // namespace weir::sql_streams
