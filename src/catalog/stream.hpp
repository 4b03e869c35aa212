#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "catalog/config.hpp"

namespace weir::catalog {

/// A contiguous range of a stream's partitions: the unit that a shard owns.
struct Segment {
  PartitionId first_partition;
  int32_t partition_count = 0;
  ShardId shard;
  LeaderEpoch leader_epoch;

  void fields(this auto& self, auto& visit) {
    visit(self.first_partition, self.partition_count, self.shard, self.leader_epoch);
  }
  friend bool operator==(const Segment&, const Segment&) = default;
};

/// How long a dropped stream can be restored.
constexpr Milliseconds restorable_for = std::chrono::days(1);

struct Stream {
  StreamId id;
  TenantId tenant;
  std::string name;
  /// In partition order, with no gaps.
  std::vector<Segment> segments;
  StreamConfig config;
  /// Set while it is dropped and can be restored.
  std::optional<Timestamp> dropped_at;

  [[nodiscard]] int32_t partition_count() const {
    return segments.back().first_partition.value + segments.back().partition_count;
  }

  /// Null if the stream has no such partition.
  [[nodiscard]] const Segment* segment_of(PartitionId partition) const {
    for (const Segment& segment : segments) {
      if (partition < segment.first_partition) break;
      if (partition - segment.first_partition < segment.partition_count) return &segment;
    }
    return nullptr;
  }
};

/// A stream as it was when looked up. Calls that use it fail if it has since been deleted.
using StreamHandle = std::shared_ptr<const Stream>;

}  // namespace weir::catalog
