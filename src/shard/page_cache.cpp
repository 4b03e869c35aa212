#include "shard/page_cache.hpp"

#include <algorithm>

namespace weir::shard {
namespace {

constexpr size_t page_bytes = ExtentMap::page_extents * sizeof(Extent);
constexpr size_t max_pages = 8192;

auto key_of(const journal::Location& location) {
  return std::tuple(location.file.shard, location.file.number, location.position);
}

}  // namespace

PageCache::Page PageCache::find(const journal::Location& location) {
  const std::scoped_lock lock(mutex_);
  const auto found = pages_.find(key_of(location));
  return found == pages_.end() ? nullptr : found->second.page;
}

void PageCache::add(const journal::Location& location, Page page) {
  // Declared before the lock, because giving memory back may run other code.
  Entry entry{std::move(page), memory_.overdraw(page_bytes)};
  const std::scoped_lock lock(mutex_);
  if (!pages_.try_emplace(key_of(location), std::move(entry)).second) return;
  oldest_first_.push_back(key_of(location));
  if (pages_.size() > std::min(max_pages, memory_.capacity_bytes() / 64 / page_bytes)) {
    entry = std::move(pages_.extract(oldest_first_.front()).mapped());
    oldest_first_.pop_front();
  }
}

}  // namespace weir::shard
