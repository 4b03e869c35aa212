#pragma once

#include <vector>

#include "shard/image_table.hpp"

namespace weir::shard {

/// A partition's whole state as bytes, for a checkpoint or another shard. Empty if it is gone.
struct PartitionImage {
  PartitionKey key;
  Bytes state;

  void fields(this auto& self, auto& visit) { visit(self.key, self.state); }
};

/// What a checkpoint is made from. It is cheap for a shard to give, and any thread may then use it.
struct Changes {
  /// The partitions that have changed, or gone, since the last checkpoint. In no order, and some
  /// repeat. If there are none, the rest is empty too.
  std::vector<PartitionKey> keys;
  /// Together, the state of every partition. Those in `newer` count first.
  ImageTable images;
  std::vector<PartitionImage> newer;

  /// Takes in the changes that follow these. Afterwards the keys are sorted and distinct, and
  /// `images` has the whole state.
  void add(Changes later);
};

}  // namespace weir::shard
