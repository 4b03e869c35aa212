#include "catalog/placement.hpp"

#include <algorithm>

namespace weir::catalog {

std::vector<Segment> place(StreamId stream, int32_t partition_count, unsigned shard_count,
                           LeaderEpoch leader_epoch) {
  const int64_t count = std::min<int64_t>(partition_count, shard_count);
  const auto boundary = [&](int64_t index) {
    return PartitionId(static_cast<int32_t>(partition_count * index / count));
  };
  std::vector<Segment> segments;
  segments.reserve(count);
  for (int64_t index = 0; index < count; ++index) {
    const ShardId shard(static_cast<uint32_t>((stream.value + index) % shard_count));
    segments.push_back(
        {boundary(index), boundary(index + 1) - boundary(index), shard, leader_epoch});
  }
  return segments;
}

std::vector<Segment> extend(const Stream& stream, int32_t partition_count, unsigned shard_count) {
  std::vector<Segment> segments = stream.segments;
  const int32_t held = stream.partition_count();
  // The new ones start on the shard after the last one's.
  const StreamId turn(segments.back().shard.value + 1);
  for (Segment added :
       place(turn, partition_count - held, shard_count, segments.back().leader_epoch)) {
    added.first_partition = added.first_partition + held;
    if (added.shard == segments.back().shard) {
      segments.back().partition_count += added.partition_count;
    } else {
      segments.push_back(added);
    }
  }
  return segments;
}

std::vector<Move> moves_between(const std::vector<Segment>& before,
                                const std::vector<Segment>& after) {
  std::vector<Move> moves;
  auto from = before.begin();
  auto to = after.begin();
  for (PartitionId first; from != before.end() && to != after.end();) {
    const PartitionId from_end = from->first_partition + from->partition_count;
    const PartitionId to_end = to->first_partition + to->partition_count;
    const PartitionId end = std::min(from_end, to_end);
    if (from->shard != to->shard) moves.push_back({first, end - first, from->shard, to->shard});
    if (from_end == end) ++from;
    if (to_end == end) ++to;
    first = end;
  }
  return moves;
}

}  // namespace weir::catalog
