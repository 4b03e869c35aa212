#pragma once

#include <memory>
#include <vector>

#include "shard/marker_writer.hpp"

namespace weir::shard {

/// What a shard knows of one partition for one search.
struct Located {
  Holding held;
  /// The search's own filter, narrowed to what is held and durable.
  Filter filter;
  std::vector<Extent> extents;
  /// Roughly how much there is from the first wanted offset on.
  uint64_t backlog_bytes = 0;
  /// Unless the search takes uncommitted records, the extents that may abort any of those wanted.
  std::vector<Extent> aborts;
};

struct Lookup {
  Route route;
  /// Without one, only `held` is filled in. With one, all but its size is.
  std::optional<Filter> filter;
  size_t max_bytes = 0;
  Result<Located>* outcome;
  Isolation isolation = Isolation::uncommitted;
};

/// A partition's index as the rewriter sees it. It has no extents if the partition is gone.
struct Surveyed {
  PartitionKey key;
  Holding held;
  std::vector<Extent> extents;
  size_t frozen_count = 0;
  CompactionState compaction;
  /// See `Partition`.
  LogicalTime tombstones_time;
  std::vector<Revision> revisions;
};

/// Space that a shard has stopped using.
struct Waste {
  uint64_t discarded_bytes = 0;
  /// Of files that are mostly padding.
  uint64_t sparse_bytes = 0;
};

struct AwaitedOffset {
  Route route;
  Offset offset;
};

/// Partitions that are to leave a shard, and the epoch under which they go on elsewhere.
struct Departure {
  PartitionRange range;
  LeaderEpoch next_epoch;
};

/// One journal and the partitions that it describes. Thread-safe: every call posts to the shard's
/// own thread, on which callbacks usually run.
class Shard {
 public:
  struct Services {
    journal::Surroundings journal;
    Archiver& archiver;
    Committer::Settings settings;
  };

  /// Loads the last checkpoint and replays the journal after it. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Shard>> open(const Services& services, ShardId id);
  /// The archiver must have been stopped.
  ~Shard();

  void append(std::vector<BatchWrite> writes, journal::Priority priority, Job done);
  void trim(const Route& route, Offset start, Callback<Status> done);

  /// Sets every outcome, then calls `done`.
  void look_up(std::vector<Lookup> lookups, Job done);
  void watch(std::vector<AwaitedOffset> awaited, Isolation isolation, std::weak_ptr<Watch> watch);
  void list_producers(const Route& route, Callback<Result<std::vector<ProducerState>>> done);
  /// Yields the transactions that are undecided now, once the shard can commit nothing more at a
  /// time that the clock has already given.
  void catch_up(Callback<Result<std::vector<OpenTransaction>>> done);
  /// See `MarkerWriter`.
  void end_transaction(const Marker& marker, std::vector<Route> routes, Callback<Status> done);

  /// Completes once all that it describes is durable.
  void survey(std::vector<PartitionKey> keys, Callback<Result<std::vector<Surveyed>>> done);
  /// Stores the rewriter's entries. Each is atomic, but the list is not.
  void commit(std::vector<EncodedEntry> entries, Callback<Status> done);
  /// For the archiver. See `Committer`.
  void seal_file(Callback<Result<Sealed>> done);
  /// Since the last call.
  void take_waste(Callback<Waste> done);

  /// The first step of a move: refuses further use of the partitions, and yields the state of
  /// those that have any once it is durable.
  void seal(std::vector<Departure> departures, Callback<Result<std::vector<PartitionImage>>> done);
  /// The second step, on the new owner. The catalog then makes the move real.
  void adopt(const std::vector<PartitionImage>& images, Callback<Status> done);
  /// The last step, on the old owner: forgets the partitions.
  void release(const std::vector<PartitionKey>& keys, Callback<Status> done);
  /// The partitions that have state here, sorted.
  void list_partitions(Callback<std::vector<PartitionKey>> done);
  /// See `Partitions::changed_after`.
  void list_changed(LogicalTime since, Callback<std::vector<StreamId>> done);
  /// Refuses use of the partitions of a dropped stream under a leader epoch below `least`.
  void suspend(const PartitionRange& range, LeaderEpoch least, Callback<Status> done);
  /// Refuses further use of the partitions of a purged stream, and forgets them.
  void drop(const PartitionRange& range, Callback<Status> done);

  /// Refuses the writes that have not been admitted, and all further ones.
  void refuse_more();
  /// Ends the shard's threads. Callbacks that are still due are never called.
  void stop();

 private:
  Shard(const Services& services, ShardId id, Partitions partitions,
        const journal::Position& start);

  [[nodiscard]] Result<Located> locate(const Lookup& lookup);
  /// Runs the job on the shard's thread, and then closes partitions that it has made surplus.
  template <typename Work>
  void run(Work job);
  /// Calls `done` with `value` once all that has been admitted is durable.
  template <typename T>
  void yield_when_durable(T value, Callback<Result<T>> done);
  void fence(const PartitionRange& range, LeaderEpoch least, Fences::Reason reason);

  std::unique_ptr<Executor> thread_;
  std::unique_ptr<Executor> disk_thread_;
  ShardState state_;
  Committer committer_;
  MarkerWriter markers_;
};

}  // namespace weir::shard
