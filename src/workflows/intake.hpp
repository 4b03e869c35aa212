#pragma once

#include <deque>
#include <map>

#include "streams/streams.hpp"
#include "workflows/progress.hpp"

namespace weir::workflows {

/// A committed batch, or offsets that were trimmed before they were read.
struct Delivery {
  /// The stream's place in the intake.
  size_t source = 0;
  PartitionId partition;
  /// It has no bytes if records were lost.
  streams::StoredBatch stored;
  /// Those of the batch's that count, or those that were lost.
  streams::OffsetRange offsets;
  /// Where its transaction was committed.
  std::optional<Offset> marker;
  /// See `Position`.
  Offset open_from;

  [[nodiscard]] bool is_gap() const { return stored.bytes.empty(); }
  [[nodiscard]] Point point_of(Offset offset) const {
    return marker ? Point{*marker, offset} : Point{offset, {}};
  }
};

/// Reads some streams in the order in which their batches were committed: a Kafka transaction's
/// come when it commits, and an open one holds up no others. Its calls block, and raise their
/// failures. Not thread-safe.
class Intake {
 public:
  Intake(streams::Streams& streams, const Caller& caller) : streams_(streams), caller_(caller) {}

  /// `starts` has, for each partition, the positions of those who read it.
  void add(streams::StreamHandle stream, std::span<const std::vector<Position>* const> starts);

  /// A few MiB, which stay in memory while it lives.
  struct Round {
    /// Once the deliveries are dealt with, so is all of the partition below `end`.
    struct Passed {
      size_t source;
      PartitionId partition;
      Offset end;
      Offset open_from;
    };

    std::vector<Delivery> deliveries;
    std::vector<Passed> passed;
    /// Nothing before the cut is left.
    bool is_last = false;
    std::deque<streams::Fetched> fetched;
  };
  [[nodiscard]] Round read(const streams::Cut& cut);

  /// For each stream, the sum of the offsets at which its partitions' next reads start.
  [[nodiscard]] std::vector<int64_t> passed_sums() const;
  /// One of them may have been committed, and acknowledged, without its marker being durable.
  [[nodiscard]] bool has_open_transactions() const;

  /// Has `ready` called once there is more to read, while the pin lives. When this returns, no
  /// append can be acknowledged before that call.
  [[nodiscard]] Pin watch(Job ready);

 private:
  struct Partition {
    size_t source;
    streams::PartitionRef ref;
    Offset unread;
    /// Nobody wants the transactions that end below this.
    Offset wanted_from;
    /// The next batch is no older than this.
    LogicalTime not_before;
    /// The first offsets of its open transactions, not counting what has been delivered.
    std::map<ProducerId, Offset> open;

    [[nodiscard]] Offset open_from() const;
  };
  class Reading;

  streams::Streams& streams_;
  const Caller caller_;
  std::vector<streams::StreamHandle> sources_;
  std::vector<Partition> partitions_;
};

}  // namespace weir::workflows
