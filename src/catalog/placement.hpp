#pragma once

#include <vector>

#include "catalog/stream.hpp"

namespace weir::catalog {

/// Divides a stream's partitions evenly among the shards. Streams start on different shards, so
/// that those with few partitions spread out too.
[[nodiscard]] std::vector<Segment> place(StreamId stream, int32_t partition_count,
                                         unsigned shard_count, LeaderEpoch leader_epoch);

/// The stream's segments once it has `partition_count` partitions. Those that it has stay put.
[[nodiscard]] std::vector<Segment> extend(const Stream& stream, int32_t partition_count,
                                          unsigned shard_count);

/// Partitions that change shard.
struct Move {
  PartitionId first_partition;
  int32_t partition_count = 0;
  ShardId from;
  ShardId to;

  friend bool operator==(const Move&, const Move&) = default;
};

/// What has to move to get from one division of a stream to another.
[[nodiscard]] std::vector<Move> moves_between(const std::vector<Segment>& before,
                                              const std::vector<Segment>& after);

}  // namespace weir::catalog
