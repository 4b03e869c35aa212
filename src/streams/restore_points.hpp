#pragma once

#include <string>
#include <vector>

#include "shard/restore_point.hpp"

namespace weir::streams {

class Streams;

struct Document {
  std::string name;
  Bytes bytes;
};

struct PinnedPoint {
  shard::RestorePoint point;
  /// Stored in this order in an empty tier 2, after the point's checkpoints and the objects that
  /// their indexes refer to, these let an empty data directory adopt it.
  std::vector<Document> documents;
  /// While it lives, none of those checkpoints and objects is deleted. It may end on any thread.
  Pin pin;
};

/// A restore point that holds all that was acknowledged before the call. Blocks.
[[nodiscard]] Result<PinnedPoint> pin_restore_point(Streams& streams);

}  // namespace weir::streams
