#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "base/runtime.hpp"
#include "journal/directory.hpp"
#include "shard/checkpoints.hpp"
#include "shard/ownership.hpp"
#include "shard/partitions.hpp"

namespace weir::shard {

class Shard;

/// A shard's part in a round: every file before `position` is durable and final, and `changes`
/// bring its last part up to the state there.
struct Sealed {
  journal::Position position;
  Changes changes;
};

/// Advances tier 2's restore point. In a *round* all shards seal their files. The files then go to
/// tier 2, a manifest that covers them is published, and only then are the local names removed.
/// It retries until that works. Thread-safe.
///
/// No shard seals until all have been told to, and each takes its messages in order. So whatever
/// is caused by a write that missed a round, on any shard, misses it too.
class Archiver {
 public:
  Archiver(Runtime& runtime, journal::Directory& directory, tier2::ObjectStore& store,
           Ownership& ownership);
  ~Archiver() { stop(); }

  /// Call it for each shard in turn, before any is opened.
  void add_shard(ShardPoint point);
  /// For the shard to load when it opens.
  [[nodiscard]] Checkpoints& checkpoints(ShardId shard) { return tracks_[shard.value].checkpoints; }
  /// Begins the first round, which takes what recovery has replayed. The shards must outlive
  /// `stop`.
  void start(std::span<const std::unique_ptr<Shard>> shards);
  /// Ends its threads. Callbacks that are still due are never called.
  void stop();

  /// For a shard that has taken part in `rounds_seen`: begins a round, unless one is on its way.
  void request_round(uint64_t rounds_seen);
  /// A shard calls this before it seals. It waits for no more than the posting of a few jobs.
  void wait_until_all_are_told();

  /// Completes once all that has been admitted is in a confirmed point, or one more try has failed.
  void checkpoint(Callback<Status> done);
  /// As `checkpoint`. The shards from `count` on, which must refuse writes, are in no later round.
  void retire(unsigned count, Callback<Status> done);

  struct Pinned {
    RestorePoint point;
    /// While it lives, no checkpoint is removed.
    Pin pin;
  };
  /// As `checkpoint`, and yields the point.
  void pin(Callback<Result<Pinned>> done);

  /// While set, new points keep the time of the last, since they only add the server's own records.
  void hold_time(bool holds) { holds_time_ = holds; }

 private:
  struct Round {
    Timestamp time;
    std::vector<Sealed> shards;
    /// May be empty.
    Callback<Status> done;
  };
  struct Track {
    Checkpoints checkpoints;
    /// While tier 2 fails, rounds merge here, so a backlog costs no more memory than the state.
    journal::Position position;
    Changes changes;
    /// The first file that still has its local name.
    journal::FileId next_to_remove;
  };

  /// `mutex_` must be held.
  void begin_round(Callback<Status> done);

  // The rest runs on `thread_`.
  void advance();
  void absorb(Round round);
  void attempt(bool may_release_reserve);
  void upload(Callback<Status> done);
  [[nodiscard]] Status publish();
  [[nodiscard]] Status remove_local_files();
  void finish(const Status& status);

  Runtime& runtime_;
  journal::Directory& directory_;
  tier2::ObjectStore& store_;
  Ownership& ownership_;
  std::atomic<bool> holds_time_ = false;

  std::mutex mutex_;
  std::span<const std::unique_ptr<Shard>> shards_;
  uint64_t rounds_begun_ = 0;

  /// By number, the rounds that wait for an earlier one, or for the attempt under way to end.
  std::map<uint64_t, Round> arrived_;
  uint64_t rounds_absorbed_ = 0;
  std::vector<Track> tracks_;
  std::set<journal::FileId> unstored_;
  Timestamp time_;
  std::vector<Callback<Status>> waiting_;
  std::weak_ptr<const void> pinned_;
  bool needs_manifest_ = false;
  bool is_attempting_ = false;
  bool is_retrying_ = false;

  std::unique_ptr<Executor> thread_;
  std::unique_ptr<Executor> uploaders_;
};

}  // namespace weir::shard
