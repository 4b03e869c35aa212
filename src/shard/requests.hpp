#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/bytes.hpp"
#include "base/ids.hpp"
#include "base/result.hpp"
#include "record/batch.hpp"
#include "shard/partition_key.hpp"

/// What callers ask of partitions, and what they get back.
namespace weir::shard {

/// A transaction's part in one partition, while it has no marker there.
struct OpenTransaction {
  PartitionKey key;
  ProducerId producer;
  ProducerEpoch epoch;
  Offset first_offset;
  /// When its first batch arrived.
  Timestamp began;
};

/// One logical time across all shards. A read at a cut sees the records stored up to it and no
/// others. The default sees everything that is durable.
///
/// While a copy of a cut lives, compaction keeps every record that a read at it may need.
struct Cut {
  LogicalTime time = LogicalTime::max();
  /// The transactions that had records by then and were not decided, in order of their keys.
  /// Null for the default.
  std::shared_ptr<const std::vector<OpenTransaction>> undecided;
};

/// Which records of transactions a read gives.
enum class Isolation {
  /// Every batch, markers included.
  uncommitted,
  /// Kafka's read_committed: every batch below the stable offset, and the aborted transactions
  /// among them.
  stable,
  /// No markers, and no batches of aborted or undecided transactions. At a cut that includes the
  /// batches behind an open transaction; without one, the read ends at the stable offset.
  committed,
};

/// Ends a producer's transaction in a partition. An epoch above the producer's fences the old one.
struct Marker {
  ProducerId producer;
  ProducerEpoch epoch;
  bool commits = false;
};

/// What a partition remembers of a producer.
struct ProducerState {
  ProducerId id;
  ProducerEpoch epoch;
  /// -1 if it has stored nothing in this epoch.
  int32_t last_sequence = -1;
  Timestamp last_arrival;
  /// Where its open transaction begins.
  std::optional<Offset> open_from;
};

/// Offsets from `first` up to but excluding `end`.
struct OffsetRange {
  Offset first;
  Offset end = Offset::max();

  [[nodiscard]] bool overlaps(const OffsetRange& other) const {
    return first < other.end && other.first < end;
  }
  friend bool operator==(const OffsetRange&, const OffsetRange&) = default;
};

/// Committed records within these offsets were removed, by compaction or erasure. Whatever was
/// derived from them at an earlier cut is out of date.
struct Revision {
  LogicalTime time;
  OffsetRange offsets;

  void fields(this auto& self, auto& visit) {
    visit(self.time, self.offsets.first, self.offsets.end);
  }
  friend bool operator==(const Revision&, const Revision&) = default;
};

/// What a partition holds durably.
struct Holding : OffsetRange {
  /// Every transaction with records below this has its marker.
  Offset stable;
  /// Roughly the size of the batches.
  uint64_t bytes = 0;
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
  /// The timestamp that the records were given, in a stream that stamps them.
  std::optional<Timestamp> append_time;
};

/// A verified batch. Compaction may have removed any or all of its records.
/// `record::read_padding_bytes` after it are readable.
struct StoredBatch {
  ByteView bytes;
  LogicalTime time;
  Timestamp arrival;
};

struct AbortedTransaction {
  ProducerId producer;
  Offset first_offset;

  friend bool operator==(const AbortedTransaction&, const AbortedTransaction&) = default;
};

struct Fetched {
  /// What the partition holds that is durable, whatever the cut.
  OffsetRange held;
  /// See `Holding`.
  Offset stable;
  /// Where the next read should start. Offsets have gaps and batches may be left out, so a read
  /// with no batches may still have moved on. If it has not, nothing more is wanted or it got no
  /// share of the call's bytes.
  Offset next;
  std::vector<StoredBatch> batches;
  /// The total size of `batches`.
  size_t bytes = 0;
  /// Keep the batches' bytes alive, and count them against the memory budget.
  std::vector<Pin> pins;
  /// With `Isolation::stable`, those that have batches here.
  std::vector<AbortedTransaction> aborted;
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
