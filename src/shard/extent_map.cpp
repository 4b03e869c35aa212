#include "shard/extent_map.hpp"

#include <algorithm>

namespace weir::shard {
namespace {

auto first_ending_after(std::span<const Extent> extents, Offset offset) {
  return std::ranges::partition_point(
      extents, [offset](const Extent& extent) { return extent.offsets.end <= offset; });
}

}  // namespace

ExtentMap::ExtentMap(std::vector<Extent> resident, size_t frozen_count)
    : resident_(std::move(resident)), frozen_count_(frozen_count) {
  count_last_level();
}

size_t ExtentMap::pages_due_after_add() const {
  constexpr size_t siblings = page_extents - 1;
  if (last_level_count_ < siblings) return 0;
  size_t level = 0;
  for (size_t end = resident_.size();
       end >= frozen_count_ + siblings && resident_[end - siblings].level == level;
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
  const Extent parent = extent_of_page(children, location, page);
  resident_.resize(resident_.size() - page_extents);
  resident_.push_back(parent);
  count_last_level();
}

void ExtentMap::trim(Offset start) {
  const auto dropped_count = first_ending_after(resident(), start) - resident().begin();
  frozen_count_ -= std::min<size_t>(frozen_count_, dropped_count);
  resident_.erase(resident_.begin(), resident_.begin() + dropped_count);
  count_last_level();
}

void ExtentMap::freeze() {
  frozen_count_ = resident_.size();
  count_last_level();
}

void ExtentMap::replace_frozen(std::span<const Extent> extents) {
  resident_.erase(resident_.begin(), resident_.begin() + frozen_count_);
  resident_.insert(resident_.begin(), extents.begin(), extents.end());
  frozen_count_ = extents.size();
}

void ExtentMap::count_last_level() {
  const std::span<const Extent> growing = resident().subspan(frozen_count_);
  last_level_ = growing.empty() ? 0 : growing.back().level;
  const auto first = std::ranges::partition_point(
      growing, [this](const Extent& extent) { return extent.level > last_level_; });
  last_level_count_ = growing.end() - first;
}

uint64_t bytes_from(std::span<const Extent> extents, Offset offset) {
  uint64_t bytes = 0;
  for (const Extent& extent : std::span(first_ending_after(extents, offset), extents.end())) {
    const auto [first, end] = extent.offsets;
    // Compaction can leave far fewer bytes than offsets.
    const double part = static_cast<double>(end - offset) / static_cast<double>(end - first);
    bytes += offset <= first ? extent.bytes
                             : static_cast<uint64_t>(part * static_cast<double>(extent.bytes));
  }
  return bytes;
}

std::vector<Extent> ExtentMap::select(const Filter& filter, size_t max_bytes) const {
  std::vector<Extent> selected;
  uint64_t sure_bytes = 0;
  for (auto extent = first_ending_after(resident(), filter.selection.offsets.first);
       extent != resident().end() && sure_bytes <= max_bytes; ++extent) {
    if (!filter.admits(*extent)) continue;
    selected.push_back(*extent);
    if (!extent->is_page() || filter.covers(*extent)) sure_bytes += extent->bytes;
  }
  return selected;
}

}  // namespace weir::shard
