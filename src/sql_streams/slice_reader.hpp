#pragma once

#include <functional>

#include "record/compression.hpp"
#include "record/cursor.hpp"
#include "streams/streams.hpp"

namespace weir::ingest {
class Staging;
}

namespace weir::sql_streams {

/// Large enough to hide the cost of a read, and small enough to share out evenly among threads.
constexpr size_t usual_slice_bytes = 2 * mib;

/// Staged records have no offsets yet. They stand at positions from here on, which no partition
/// reaches, so that they follow the stored ones in the order of staging.
constexpr Offset first_staged{int64_t{1} << 62};

/// The batches that a transaction had staged when a statement began.
struct Staged {
  const ingest::Staging* staging = nullptr;
  size_t count = 0;
};

/// A stream's committed records, as one reader sees them. Its calls block.
struct Source {
  streams::Streams* streams = nullptr;
  Caller caller;
  streams::StreamHandle stream;
  streams::Cut cut;
  /// Asked between reads whether to give up, as `unavailable`.
  std::function<bool()> cancelled;
  Staged staged;
  /// Unless this is empty, each partition seems to end where it says.
  std::vector<Offset> ends;
  /// Inference passes over damaged batches, which fail only a scan that needs them.
  bool infers_around_damage = false;

  /// What each partition holds now, which may be more than the cut does.
  [[nodiscard]] Result<std::vector<streams::Holding>> held() const;
  /// Of the stored batches.
  [[nodiscard]] Result<std::vector<streams::Slice>> slices(
      const streams::Selection& wanted, size_t slice_bytes = usual_slice_bytes) const;
  /// One for each staged batch.
  [[nodiscard]] std::vector<streams::Slice> staged_slices() const;
  /// The first few MiB of the selected stored batches.
  [[nodiscard]] Result<streams::Fetched> read(PartitionId partition,
                                              const streams::Selection& selection,
                                              streams::Isolation isolation) const;
  /// See `ends`.
  [[nodiscard]] Offset end_of(PartitionId partition) const;
};

/// An earlier state of a stream, at a cut that has been held since.
struct Horizon {
  streams::Cut cut;
  /// By partition, each at the end of a batch. Partitions past the last have no records.
  std::vector<Offset> ends;
};

[[nodiscard]] Result<streams::Cut> take_cut(streams::Streams& streams);

void add_partitions_of(const streams::Stream& stream, std::vector<streams::PartitionRef>& to);
/// Blocks.
[[nodiscard]] std::vector<Result<streams::Holding>> ask_holdings(
    streams::Streams& streams, const Caller& caller,
    const std::vector<streams::PartitionRef>& partitions);

/// Has `ready` called once there is more to read, while the pin lives. When this returns, no append
/// can be acknowledged before that call. Blocks.
[[nodiscard]] Pin watch_partitions(streams::Streams& streams, const Caller& caller,
                                   const std::vector<streams::Awaited>& awaited, Job ready);

/// Reads parts of partitions, holding one read and one decompressed batch at a time.
/// Not thread-safe.
class SliceReader {
 public:
  explicit SliceReader(const Source& source) : source_(source) {}

  /// The offsets are stored ones, or those of one staged slice.
  void open(PartitionId partition, const streams::Selection& selection);

  /// Moves to the next batch, which may be empty, and returns false if there is none. Blocks.
  [[nodiscard]] Result<bool> next_batch();

  /// The batch's next selected record, if any. Its bytes last until the next batch.
  [[nodiscard, gnu::always_inline]] bool next_record(record::Record& record) {
    while (cursor_ && cursor_->next(record)) {
      // Parsing waits on each byte in turn, so the processor does not run far enough ahead itself.
      for (size_t line = 0; line < 4; ++line) {
        __builtin_prefetch(record.headers.data() + 2 * kib + line * 64);
      }
      if (record.offset >= selection_.offsets.first && record.offset < selection_.offsets.end &&
          selection_.timestamps.overlaps({record.timestamp, record.timestamp})) {
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] PartitionId partition() const { return partition_; }
  [[nodiscard]] const streams::StoredBatch& batch() const {
    return fetched_.batches[next_batch_ - 1];
  }

 private:
  [[nodiscard]] Status read_more();
  [[nodiscard]] Status read_staged();

  const Source& source_;
  PartitionId partition_;
  streams::Selection selection_{.offsets = {Offset(0), Offset(0)}};
  /// Where the next read starts.
  Offset unread_;
  streams::Fetched fetched_;
  Bytes staged_;
  size_t next_batch_ = 0;
  record::Decompressor decompressor_;
  std::optional<record::Cursor> cursor_;
};

}  // namespace weir::sql_streams
