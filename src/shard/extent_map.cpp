#include "shard/extent_map.hpp"

#include <algorithm>

namespace weir::shard {
namespace {

auto first_ending_after(const std::vector<Extent>& extents, Offset offset) {
  return std::ranges::partition_point(
      extents, [offset](const Extent& extent) { return extent.offsets.end <= offset; });
}

}  // namespace

size_t ExtentMap::pages_due_after_add() const {
  constexpr size_t siblings = page_extents - 1;
  size_t level = 0;
  for (size_t end = resident_.size(); end >= siblings && resident_[end - siblings].level == level;
       end -= siblings) {
    ++level;
  }
  return level;
}

std::span<const Extent> ExtentMap::due_page() const {
  if (resident_.size() < page_extents) return {};
  const auto last = resident().last(page_extents);
  return last.front().level == last.back().level ? last : std::span<const Extent>();
}

void ExtentMap::fold(const journal::Location& location, ByteView page) {
  const std::span<const Extent> children = due_page();
  WEIR_ASSERT(!children.empty());
  Extent parent = children.front();
  for (const Extent& child : children.subspan(1)) {
    parent.offsets.end = child.offsets.end;
    parent.timestamps = spanning(parent.timestamps, child.timestamps);
    parent.last_time = child.last_time;
    parent.arrival = std::max(parent.arrival, child.arrival);
    parent.aborted_from = std::min(parent.aborted_from, child.aborted_from);
    parent.bytes += child.bytes;
  }
  parent.location = location;
  parent.checksum = checksum_of(++parent.level, page);
  resident_.resize(resident_.size() - page_extents);
  resident_.push_back(parent);
}

void ExtentMap::trim(Offset start) {
  resident_.erase(resident_.begin(), first_ending_after(resident_, start));
}

std::vector<Extent> ExtentMap::select(const Filter& filter, size_t max_bytes) const {
  std::vector<Extent> selected;
  uint64_t sure_bytes = 0;
  for (auto extent = first_ending_after(resident_, filter.selection.offsets.first);
       extent != resident_.end() && sure_bytes <= max_bytes; ++extent) {
    if (!filter.admits(*extent)) continue;
    selected.push_back(*extent);
    if (!extent->is_page() || filter.covers(*extent)) sure_bytes += extent->bytes;
  }
  return selected;
}

}  // namespace weir::shard
