#pragma once

#include <deque>

#include "commits/format.hpp"
#include "streams/streams.hpp"

namespace weir::commits {

using Outcomes = std::vector<Result<streams::Appended>>;

/// The two internal streams. Each of their batches is one record. Thread-safe.
struct Storage {
  explicit Storage(streams::Streams& opened);

  /// A batch of one record, with the format's version before `key`.
  [[nodiscard]] Bytes batch_of(ByteView key, ByteView value) const;
  /// It leaves the disk's reserve alone. Blocks.
  [[nodiscard]] Outcomes append(const std::vector<streams::Append>& appends) const;
  /// For each of the stream's partitions. Blocks.
  [[nodiscard]] Result<std::vector<streams::Holding>> holdings(const streams::Stream& stream) const;

  streams::Streams& streams;
  const streams::StreamHandle logs;
  const streams::StreamHandle checkpoints;
  /// How much of a round or a checkpoint goes in one record.
  const size_t piece_bytes;
};

/// Reads some of a partition's records in order. It holds none of the memory budget. Blocks.
class RecordReader {
 public:
  struct Record {
    /// Without the format's version.
    Bytes key;
    Bytes value;
  };

  RecordReader(const Storage& storage, streams::PartitionRef partition,
               streams::OffsetRange offsets)
      : storage_(storage), partition_(partition), unread_(offsets) {}

  /// Nothing at the end. A record that is missing is damage.
  [[nodiscard]] Result<std::optional<Record>> next();

 private:
  [[nodiscard]] Status fetch();

  const Storage& storage_;
  const streams::PartitionRef partition_;
  streams::OffsetRange unread_;
  std::deque<Record> fetched_;
};

/// What a lane's log has of one round.
struct Part {
  PieceHeader header;
  /// Nothing if a piece is missing.
  std::optional<Bytes> entries;
};

/// Reads a lane's log in order. Blocks.
class PartReader {
 public:
  PartReader(const Storage& storage, unsigned lane, streams::OffsetRange offsets)
      : records_(storage, {storage.logs.get(), partition_of(lane)}, offsets) {}

  /// Nothing at the end.
  [[nodiscard]] Result<std::optional<Part>> next();

 private:
  RecordReader records_;
  /// The first piece of the next part.
  std::optional<RecordReader::Record> ahead_;
};

}  // namespace weir::commits
