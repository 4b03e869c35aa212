#pragma once

#include <memory>
#include <vector>

#include "shard/committer.hpp"

namespace weir::shard {

/// What a shard knows of one partition for one search.
struct Located {
  OffsetRange held;
  /// The search's own filter, narrowed to what is held and durable.
  Filter filter;
  std::vector<Extent> extents;
  /// Roughly how much there is from the first wanted offset on.
  uint64_t backlog_bytes = 0;
};

struct Lookup {
  Route route;
  /// Without one, only `held` is filled in.
  std::optional<Filter> filter;
  size_t max_bytes = 0;
  Result<Located>* outcome;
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
    tier2::ObjectStore& store;
    /// One thread, shared by all shards.
    Executor& archive_thread;
    Committer::Settings settings;
  };

  /// Loads the last checkpoint and replays the journal after it. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Shard>> open(const Services& services, ShardId id);
  /// The archive thread must have been stopped.
  ~Shard();

  void append(std::vector<BatchWrite> writes, journal::Priority priority, Job done);
  void trim(const Route& route, Offset start, Callback<Status> done);

  /// Sets every outcome, then calls `done`.
  void look_up(std::vector<Lookup> lookups, Job done);
  void watch(std::vector<AwaitedOffset> awaited, std::weak_ptr<Watch> watch);
  /// Completes once the shard can commit nothing more at a time that the clock has already given.
  void catch_up(Callback<Status> done);

  /// The first step of a move: refuses further use of the partitions, brings their data to tier 2,
  /// and yields the state of those that have any.
  void seal(std::vector<Departure> departures, Callback<Result<std::vector<PartitionImage>>> done);
  /// The second step, on the new owner. The catalog then makes the move real.
  void adopt(std::vector<PartitionImage> images, Callback<Status> done);
  /// The last step, on the old owner: forgets the partitions.
  void release(std::vector<PartitionKey> keys, Callback<Status> done);
  /// The partitions that have state here, sorted.
  void list_partitions(Callback<std::vector<PartitionKey>> done);
  /// Refuses further use of the partitions of a deleted stream, and forgets them.
  void drop(const PartitionRange& range, Callback<Status> done);

  /// Refuses further writes, and completes once all the others are in tier 2.
  void close(Callback<Status> done);
  /// Ends the shard's threads. Callbacks that are still due are never called.
  void stop();

 private:
  Shard(const Services& services, ShardId id, Partitions partitions, Checkpoints checkpoints,
        const journal::Position& start);

  [[nodiscard]] Result<Located> locate(const Lookup& lookup) const;
  void fence(const PartitionRange& range, LeaderEpoch least);

  std::unique_ptr<Executor> thread_;
  std::unique_ptr<Executor> disk_thread_;
  ShardState state_;
  Archiver archiver_;
  Committer committer_;
};

}  // namespace weir::shard
