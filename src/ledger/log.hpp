#pragma once

#include <memory>

#include "ledger/cluster.hpp"

namespace weir::ledger {

/// One shard's chain, for its owner. Making it takes the chain over from any earlier owner. Not
/// thread-safe: `owner` runs every call and callback, and no callback may destroy it.
class Log {
 public:
  enum class State {
    /// For as long as too few members answer.
    recovering,
    ready,
    /// Somebody else has taken over. Entries that have not been acknowledged may or may not last.
    deposed,
  };

  /// `on_progress` is called whenever `state` or `acknowledged` has changed.
  Log(Runtime& runtime, Executor& owner, Cluster& cluster, const Options& options, ShardId shard,
      std::function<void()> on_progress);
  ~Log();

  [[nodiscard]] State state() const;

  /// The rest is only for a log that has been ready.
  ///
  /// The entries of earlier owners that are not trimmed: all that were acknowledged, and maybe
  /// more.
  [[nodiscard]] std::pair<EntryId, EntryId> inherited() const;
  /// Gives one or more of those, or none if no member that has the first answers.
  void read(EntryId from, Callback<std::vector<Entry>> done);

  /// It never fails: without a quorum the entry waits. Callers must bound `held_bytes`.
  EntryId append(ByteView bytes, Pin owner);
  /// The entries before this will outlast this owner, and any fewer disks than an ack quorum.
  [[nodiscard]] EntryId acknowledged() const;
  [[nodiscard]] size_t held_bytes() const;

  /// Lets go of entries that have been acknowledged, in the background.
  void trim(EntryId before);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace weir::ledger
