#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "base/memory.hpp"
#include "shard/extent_map.hpp"

namespace weir::shard {

/// The index pages that were decoded last. A reader descends through the same upper pages call
/// after call, in each of its partitions. Thread-safe.
class PageCache {
 public:
  using Page = std::shared_ptr<const std::vector<Extent>>;

  explicit PageCache(MemoryBudget& memory) : memory_(memory) {}

  /// Null if it is not here.
  [[nodiscard]] Page find(const journal::Location& location);
  void add(const journal::Location& location, Page page);

 private:
  using Key = std::tuple<ShardId, uint32_t, uint32_t>;
  struct Entry {
    Page page;
    Reservation reservation;
  };

  MemoryBudget& memory_;
  std::mutex mutex_;
  absl::flat_hash_map<Key, Entry> pages_;
  std::deque<Key> oldest_first_;
};

}  // namespace weir::shard
