#pragma once

#include <vector>

#include "shard/committer.hpp"

namespace weir::shard {

/// Ends transactions in one shard's partitions. Not thread-safe: `owner` runs every call and
/// callback.
class MarkerWriter {
 public:
  MarkerWriter(Runtime& runtime, Executor& owner, ShardState& state, Committer& committer)
      : runtime_(runtime), owner_(owner), state_(state), committer_(committer) {}

  /// Notes the decision at once, and stores the markers as soon as there is space. Fails only if
  /// the shard takes no more writes.
  void end_transaction(const Marker& marker, std::vector<Route> routes, Callback<Status> done);
  /// Whether the partition has a marker that is not durable yet.
  [[nodiscard]] bool has_unsynced(const PartitionKey& key) const;

 private:
  void write(const Marker& marker, std::vector<Route> routes, Callback<Status> done);

  Runtime& runtime_;
  Executor& owner_;
  ShardState& state_;
  Committer& committer_;
  size_t unsynced_calls_ = 0;
};

}  // namespace weir::shard
