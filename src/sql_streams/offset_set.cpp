#include "sql_streams/offset_set.hpp"

#include <algorithm>

namespace weir::sql_streams {

using shard::OffsetRange;

void OffsetSet::add(OffsetRange range) {
  const auto first = std::ranges::lower_bound(ranges_, range.first, {}, &OffsetRange::end);
  const auto last = std::ranges::upper_bound(ranges_, range.end, {}, &OffsetRange::first);
  if (first != last) {
    range = {std::min(range.first, first->first), std::max(range.end, std::prev(last)->end)};
  }
  ranges_.insert(ranges_.erase(first, last), range);
}

void OffsetSet::remove_from(Offset offset) {
  ranges_.erase(std::ranges::lower_bound(ranges_, offset, {}, &OffsetRange::first), ranges_.end());
  if (!ranges_.empty()) ranges_.back().end = std::min(ranges_.back().end, offset);
}

void OffsetSet::coarsen(size_t max_ranges) {
  const auto gap_before = [&](size_t index) {
    return ranges_[index].first - ranges_[index - 1].end;
  };
  while (ranges_.size() > max_ranges) {
    size_t narrowest = 1;
    for (size_t index = 2; index < ranges_.size(); ++index) {
      if (gap_before(index) < gap_before(narrowest)) narrowest = index;
    }
    add({ranges_[narrowest - 1].end, ranges_[narrowest].first});
  }
}

Offset OffsetSet::next_missing(Offset offset) const {
  const auto next = std::ranges::upper_bound(ranges_, offset, {}, &OffsetRange::end);
  return next != ranges_.end() && next->first <= offset ? next->end : offset;
}

OffsetRange OffsetSet::gap_at(Offset offset) const {
  const auto next = std::ranges::upper_bound(ranges_, offset, {}, &OffsetRange::end);
  return {next == ranges_.begin() ? Offset(0) : std::prev(next)->end,
          next == ranges_.end() ? Offset::max() : next->first};
}

bool OffsetSet::overlaps(OffsetRange range) const {
  const auto next = std::ranges::upper_bound(ranges_, range.first, {}, &OffsetRange::end);
  return next != ranges_.end() && next->first < range.end;
}

}  // namespace weir::sql_streams
