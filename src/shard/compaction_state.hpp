#pragma once

#include "base/ids.hpp"

namespace weir::shard {

/// How far key compaction has come in a partition.
struct CompactionState {
  /// No two records below this have the same key.
  Offset clean_end;
  /// The tombstones below this offset have been the only records of their keys since this time.
  /// Zero if none is waiting to be removed.
  Offset tombstones_end;
  Timestamp tombstones_since;

  void fields(this auto& self, auto& visit) {
    visit(self.clean_end, self.tombstones_end, self.tombstones_since);
  }
  friend bool operator==(const CompactionState&, const CompactionState&) = default;
};

}  // namespace weir::shard
