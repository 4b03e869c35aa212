#pragma once

#include <optional>
#include <vector>

#include "base/bytes.hpp"
#include "base/ids.hpp"
#include "base/result.hpp"
#include "record/batch.hpp"

/// What callers ask of partitions, and what they get back.
namespace weir::shard {

/// One logical time across all shards. A read at a cut sees the records committed up to it and no
/// others. The default sees everything that is durable.
struct Cut {
  LogicalTime time = LogicalTime::max();
};

/// Offsets from `first` up to but excluding `end`.
struct OffsetRange {
  Offset first;
  Offset end = Offset::max();

  friend bool operator==(const OffsetRange&, const OffsetRange&) = default;
};

/// Which of a partition's batches are wanted. Batches are never cut, so records outside either
/// range may come with them.
struct Selection {
  OffsetRange offsets;
  record::TimestampRange timestamps;
};

struct Appended {
  Offset base_offset;
  /// The partition's earliest offset.
  Offset start_offset;
};

/// A verified batch, exactly as its writer sent it but for its offset and leader epoch.
/// `record::read_padding_bytes` after it are readable.
struct StoredBatch {
  ByteView bytes;
  LogicalTime time;
  Timestamp arrival;
};

struct Fetched {
  /// What the partition holds that is durable, whatever the cut.
  OffsetRange held;
  std::vector<StoredBatch> batches;
  /// The total size of `batches`.
  size_t bytes = 0;
  /// Keep the batches' bytes alive, and count them against the memory budget.
  std::vector<Pin> pins;
};

struct TimedOffset {
  Offset offset;
  Timestamp timestamp;
  LeaderEpoch leader_epoch;
};

/// A run of whole batches in one partition: a unit of parallel work for a scan.
struct Slice {
  PartitionId partition;
  OffsetRange offsets;
  record::TimestampRange timestamps;
  uint64_t bytes = 0;
};

}  // namespace weir::shard
