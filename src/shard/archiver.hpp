#pragma once

#include <optional>
#include <vector>

#include "base/runtime.hpp"
#include "journal/directory.hpp"
#include "shard/checkpoints.hpp"
#include "shard/partitions.hpp"

namespace weir::shard {

/// Moves one shard's sealed journal files to tier 2, publishes the checkpoint that covers them, and
/// only then removes the local names. It retries until that works. Thread-safe: the work runs on
/// `executor`, which has one thread.
class Archiver {
 public:
  Archiver(Executor& executor, journal::Directory& directory, tier2::ObjectStore& store,
           Checkpoints checkpoints);

  /// Every file before `position` is durable and final, and `changes` is the state there.
  void submit(const journal::Position& position, std::vector<PartitionImage> changes);
  /// Reports whether all that was submitted is in tier 2, trying once more if it is not.
  void flush(Callback<Status> done);

 private:
  Status attempt();
  Status archive();

  Executor& executor_;
  journal::Directory& directory_;
  tier2::ObjectStore& store_;
  Checkpoints checkpoints_;

  /// While tier 2 fails, submissions merge here, so a backlog costs no more memory than the state.
  std::optional<journal::Position> pending_position_;
  Images pending_changes_;
  /// The first file that is not in tier 2, and the first that still has its local name.
  journal::FileId next_to_store_;
  journal::FileId next_to_remove_;
  bool is_retrying_ = false;
};

}  // namespace weir::shard
