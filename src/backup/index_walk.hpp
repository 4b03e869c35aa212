#pragma once

#include <map>
#include <queue>
#include <span>

#include "backup/findings.hpp"
#include "backup/windowed_store.hpp"
#include "shard/extent.hpp"
#include "shard/objects.hpp"

namespace weir::backup {

/// What to check of the extents that lie in an object. Its pages are always read.
enum class Depth { pages, batches };

/// Checks every extent under some partitions' indexes against the bytes that it names, through no
/// cache but its own. Calls block. Not thread-safe.
///
/// A page lies after what it lists. So the walk takes all partitions together, and always the
/// extent that lies last, which sweeps each object once, from its end, in large reads.
class IndexWalk {
 public:
  /// Is called before an object is first read. A failure ends the walk.
  using Prepare = std::function<Result<Depth>(const std::string& name)>;

  /// It takes a sixteenth of the memory at most, besides a few buffers.
  IndexWalk(tier2::ObjectStore& store, MemoryBudget& memory, Findings& findings, Prepare prepare,
            Progress progress);

  /// Adds a partition whose records begin at `start`. It walks if it has no room for more.
  [[nodiscard]] Status add(const shard::PartitionKey& key, Offset start,
                           std::span<const shard::Extent> roots);
  /// Walks what has been added.
  [[nodiscard]] Status drain();

 private:
  struct Pending {
    shard::Extent extent;
    shard::PartitionKey key;
    Offset start;

    bool operator<(const Pending& other) const { return extent.location < other.extent.location; }
  };
  struct Object {
    std::string name;
    Depth depth = Depth::batches;
    /// Nothing in it can be read if this has failed.
    Status opened;
  };

  [[nodiscard]] Status visit(const Pending& pending);
  [[nodiscard]] Result<const Object*> open(journal::FileId file);
  /// Yields what a page lists.
  [[nodiscard]] Result<std::vector<shard::Extent>> check(const shard::Extent& extent,
                                                         const Object& object);
  [[nodiscard]] Status follow(const Pending& page, const shard::Extent& child);
  [[nodiscard]] bool is_full() const {
    return pending_.size() + for_next_sweep_.size() >= max_pending_;
  }
  /// Whether the object's batches are known to need no reading, and so no turn.
  [[nodiscard]] bool is_only_paged(journal::FileId file) const;

  WindowedStore store_;
  shard::Objects contents_;
  Findings& findings_;
  const Prepare prepare_;
  const Progress progress_;
  const size_t max_pending_;
  const Reservation memory_;

  std::priority_queue<Pending> pending_;
  /// Those that lie where this sweep has already been, as after a move to another shard.
  std::vector<Pending> for_next_sweep_;
  std::map<journal::FileId, Object> objects_;
  Bytes bytes_;

  uint64_t added_bytes_ = 0;
  uint64_t walked_bytes_ = 0;
  uint64_t visits_ = 0;
};

}  // namespace weir::backup
