#include "shard/extent_map.hpp"

#include <algorithm>

namespace weir::shard {
namespace {

auto first_ending_after(const std::vector<Extent>& extents, Offset offset) {
  return std::ranges::partition_point(
      extents, [offset](const Extent& extent) { return extent.offsets.end <= offset; });
}

}  // namespace

ExtentMap::ExtentMap(std::vector<Extent> resident) : resident_(std::move(resident)) {
  count_last_level();
}

size_t ExtentMap::pages_due_after_add() const {
  constexpr size_t siblings = page_extents - 1;
  if (last_level_count_ < siblings) return 0;
  size_t level = 0;
  for (size_t end = resident_.size(); end >= siblings && resident_[end - siblings].level == level;
       end -= siblings) {
    ++level;
  }
  return level;
}

void ExtentMap::add(const Extent& batch) {
  resident_.push_back(batch);
  last_level_count_ = std::exchange(last_level_, 0) == 0 ? last_level_count_ + 1 : 1;
}

std::span<const Extent> ExtentMap::due_page() const {
  if (last_level_count_ < page_extents) return {};
  return resident().last(page_extents);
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
  count_last_level();
}

void ExtentMap::trim(Offset start) {
  resident_.erase(resident_.begin(), first_ending_after(resident_, start));
  count_last_level();
}

void ExtentMap::count_last_level() {
  last_level_ = resident_.empty() ? 0 : resident_.back().level;
  const auto first = std::ranges::partition_point(
      resident_, [this](const Extent& extent) { return extent.level > last_level_; });
  last_level_count_ = resident_.end() - first;
}

uint64_t ExtentMap::bytes_from(Offset offset) const {
  uint64_t bytes = 0;
  for (const Extent& extent : std::span(first_ending_after(resident_, offset), resident_.end())) {
    const auto [first, end] = extent.offsets;
    bytes += offset <= first ? extent.bytes : extent.bytes / (end - first) * (end - offset);
  }
  return bytes;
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
