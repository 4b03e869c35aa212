#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <memory>
#include <vector>

#include "base/runtime.hpp"
#include "shard/partition_key.hpp"

namespace weir::shard {

/// One reader's wait for new records, shared by the shards that it waits on. Thread-safe.
class Watch {
 public:
  explicit Watch(Job ready) : ready_(std::move(ready)) {}

  /// Only the first call has an effect.
  void fire() {
    if (!fired_.exchange(true)) std::exchange(ready_, nullptr)();
  }
  [[nodiscard]] bool has_fired() const { return fired_; }

 private:
  std::atomic<bool> fired_ = false;
  Job ready_;
};

/// The readers who wait on a shard's partitions. A reader leaves by dropping its watch.
class Watches {
 public:
  void add(const PartitionKey& key, Offset awaited, const std::shared_ptr<Watch>& watch);
  /// Fires the watches that await an offset below `end`.
  void notify(const PartitionKey& key, Offset end) {
    if (!by_partition_.empty()) notify_waiting(key, end);
  }
  /// May be true for a reader that has left.
  [[nodiscard]] bool has(const PartitionKey& key) const { return by_partition_.contains(key); }
  void notify_all(const PartitionRange& range);

 private:
  struct Waiter {
    Offset awaited;
    std::weak_ptr<Watch> watch;
  };

  void notify_waiting(const PartitionKey& key, Offset end);
  void sweep();

  absl::flat_hash_map<PartitionKey, std::vector<Waiter>> by_partition_;
  /// Sweeping after as many additions as there were survivors keeps its cost constant per watch.
  size_t additions_until_sweep_ = 0;
};

}  // namespace weir::shard
