#include "rewriter/census.hpp"

namespace weir::rewriter {
namespace {

constexpr size_t bytes_per_remembered_page = 128;

void add(Usage& usage, const auto& more) {
  for (const auto& [object, use] : more) usage[object] += use;
}

}  // namespace

Result<Usage> Census::take() {
  Usage usage;
  ++census_number_;
  for (ShardId shard; shard.value < site_.shards.size(); shard = shard + 1) {
    WEIR_TRY(site_.survey_all(shard, [&](const std::vector<Surveyed>& partitions) -> Status {
      for (const Surveyed& partition : partitions) {
        for (const Extent& root : partition.extents)
          WEIR_TRY(count(root, partition.held.first, usage, true));
      }
      return {};
    }));
  }
  if (memory_bytes_ > max_memory_bytes() / 4) {
    // These have gone under other pages, or are no longer in any index.
    std::erase_if(pages_, [this](const auto& page) {
      const bool is_stale = page.second.last_met != census_number_;
      if (is_stale) memory_bytes_ -= page.second.memory.bytes();
      return is_stale;
    });
  }
  return usage;
}

Status Census::count(const Extent& extent, Offset start, Usage& usage, bool is_root) {
  if (extent.offsets.end <= start) return {};
  usage[extent.location.file] += {extent.location.length, extent.is_page() ? 0 : extent.bytes};
  if (!extent.is_page()) return {};
  if (extent.offsets.first < start) return count_children(extent, start, usage);
  if (const auto known = pages_.find(extent.location); known != pages_.end()) {
    add(usage, known->second.summary);
    known->second.last_met = census_number_;
    return {};
  }
  // Most pages are of the lowest level, and once under another they are seldom asked about.
  if (extent.level == 1 && !is_root) return count_children(extent, start, usage);
  Usage under;
  WEIR_TRY(count_children(extent, start, under));
  add(usage, under);
  // The last of the memory is kept for the pages that spare the most reading.
  const size_t eighths = !is_root ? 2 : std::min(8, 3 + 2 * extent.level);
  if (memory_bytes_ < max_memory_bytes() / 8 * eighths) remember(extent.location, under);
  return {};
}

Status Census::count_children(const Extent& page, Offset start, Usage& usage) {
  WEIR_TRY(site_.go_on());
  WEIR_LET(children, site_.sources().children_of(page));
  for (const Extent& child : children) WEIR_TRY(count(child, start, usage));
  return {};
}

void Census::remember(const journal::Location& page, const Usage& usage) {
  const size_t bytes = bytes_per_remembered_page + usage.size() * sizeof(Summary::value_type);
  pages_[page] = {{usage.begin(), usage.end()}, site_.memory.overdraw(bytes), census_number_};
  memory_bytes_ += bytes;
}

void Census::forget(journal::FileId object) {
  auto page = pages_.lower_bound({object});
  for (; page != pages_.end() && page->first.file == object; page = pages_.erase(page)) {
    memory_bytes_ -= page->second.memory.bytes();
  }
}

}  // namespace weir::rewriter
