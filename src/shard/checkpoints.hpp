#pragma once

#include <functional>
#include <string>

#include "shard/changes.hpp"
#include "shard/restore_point.hpp"

namespace weir::shard {

[[nodiscard]] std::string checkpoint_name(ShardId shard, const Link& link);

/// Visits the state of each of the shard's partitions once, in key order. Blocks.
[[nodiscard]] Status read_checkpoints(
    tier2::ObjectStore& store, const ShardPoint& point,
    const std::function<Status(const PartitionKey&, ByteView state)>& visit);

/// One shard's chain of checkpoints in tier 2. Calls block. Not thread-safe.
class Checkpoints {
 public:
  Checkpoints(tier2::ObjectStore& store, ShardPoint point)
      : store_(store), point_(std::move(point)) {}

  /// Reads the state that the chain holds.
  [[nodiscard]] Result<ImageTable> load();
  /// What a manifest may say of the shard.
  [[nodiscard]] const ShardPoint& point() const { return point_; }
  [[nodiscard]] std::string describe() const;

  /// Stores the state at `position`, which is in a later file than the last. `changes` must have
  /// come through `Changes::add`. After a failure, call it again with any later ones added.
  [[nodiscard]] Status extend(const journal::Position& position, const Changes& changes);
  /// Removes the checkpoints that merges have replaced. `point` must be in a confirmed manifest.
  [[nodiscard]] Status remove_replaced();

 private:
  [[nodiscard]] bool is_chain_long() const;

  tier2::ObjectStore& store_;
  ShardPoint point_;
  bool has_replaced_ = false;
};

}  // namespace weir::shard
