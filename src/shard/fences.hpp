#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "base/result.hpp"
#include "shard/partition_key.hpp"

namespace weir::shard {

/// Turns away callers who looked a partition up before it moved or was deleted. Fences need not be
/// durable, since no such caller outlives the process.
class Fences {
 public:
  enum class Reason { moved, dropped };

  /// Admits only `least` or later to these partitions; `LeaderEpoch::max()` marks them as purged.
  void raise(const PartitionRange& range, LeaderEpoch least, Reason reason) {
    by_stream_[range.stream].push_back({range, least, reason});
  }

  [[nodiscard]] Status check(const Route& route) const {
    const auto found = by_stream_.find(route.key.stream);
    if (found == by_stream_.end()) [[likely]]
      return {};
    for (const auto& [range, least, reason] : found->second) {
      if (!range.contains(route.key) || route.leader_epoch >= least) continue;
      if (reason == Reason::dropped) {
        return fail(ErrorCode::unknown_stream, "the stream has been deleted");
      }
      return fail(ErrorCode::not_owner, "the partition has moved; look the stream up again");
    }
    return {};
  }
  [[nodiscard]] bool is_purged(const PartitionKey& key) const {
    return !check({key, LeaderEpoch::max() + -1});
  }

 private:
  struct Fence {
    PartitionRange range;
    LeaderEpoch least;
    Reason reason;
  };
  absl::flat_hash_map<StreamId, std::vector<Fence>> by_stream_;
};

}  // namespace weir::shard
