#pragma once

#include <list>
#include <map>
#include <mutex>
#include <set>

#include "schema/schema.hpp"
#include "sql_streams/offset_set.hpp"
#include "sql_streams/slice_reader.hpp"

namespace weir::sql_streams {

/// What inference found in a stream, up to some cut at least.
struct Inferred {
  std::shared_ptr<const schema::Schema> schema;
  /// Of the schema's columns.
  std::vector<std::string> keys;
  /// Some keys are not columns, for want of room or for their length.
  bool overflowed = false;
  /// Records outside these offsets are known to decode.
  std::map<PartitionId, OffsetSet> suspect;
  /// The batches that could not be read, which the columns need not fit, and the error of one.
  std::map<PartitionId, OffsetSet> damaged;
  std::optional<Error> damage;
};

/// Keeps each stream's summary and the offsets that it covers, so that a record is inferred from
/// once, or again if a transaction was open across it. Past its share of memory it forgets the
/// streams used longest ago. The summaries of large streams are also kept in tier 2. Thread-safe.
class Summaries {
 public:
  explicit Summaries(streams::Streams& streams);
  ~Summaries();

  /// Extends the summary to the source's cut, on all cores. Blocks. Work done before a
  /// cancellation is kept. The result also covers the staged records, which the summary never does.
  [[nodiscard]] Result<Inferred> infer(const Source& source);

  /// Extends the summary on this thread alone, if that is likely to spare a query the work.
  [[nodiscard]] Status prepare(const Source& source);

  /// Stores a summary that has grown much, if one is due. Blocks.
  [[nodiscard]] Status store_one_due(const std::function<bool()>& cancelled);

  /// Removes the summaries of the streams that `is_unwanted` picks from memory and from tier 2.
  /// Blocks.
  [[nodiscard]] Status discard(const std::function<bool(TenantId, StreamId)>& is_unwanted);

 private:
  class Entry;
  struct Kept {
    std::shared_ptr<Entry> entry;
    std::list<StreamId>::iterator place;
    Reservation memory;
    TenantId tenant;
    Instant next_storing;
    /// At its last storing.
    bool has_failed = false;
  };

  std::shared_ptr<Entry> entry_for(const streams::Stream& stream);
  bool has_room_for(StreamId stream);
  /// The caller holds the mutex.
  void forget(StreamId stream);
  void account_for(StreamId stream, const Entry& entry);
  Status run_on_all_cores(size_t count, std::function<Status(size_t)> task);

  streams::Streams& streams_;
  const size_t max_bytes_;
  /// Held while objects are written or removed, and taken before the other.
  std::mutex storing_mutex_;
  std::mutex mutex_;
  std::map<StreamId, Kept> kept_;
  /// The stream used last comes last.
  std::list<StreamId> recency_;
  /// Those of them that have grown much since they were stored.
  std::set<StreamId> unstored_;
  size_t kept_bytes_ = 0;
  std::unique_ptr<Executor> workers_;
};

}  // namespace weir::sql_streams
