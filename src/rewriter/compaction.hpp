#pragma once

#include <memory>

#include "catalog/config.hpp"
#include "rewriter/rewrite.hpp"

namespace weir::rewriter {

/// Key compaction of one stream at one moment. It removes
///
/// - each record that has a later committed record of its key in the partition;
/// - the records of aborted transactions, and the markers that no record is left for;
/// - tombstones, from one to two times `tombstone_retention` after it removed what they delete.
///
/// Records keep their offsets, and those without a key stay. It looks only at what `horizon` sees,
/// up to the first transaction that was open then, so no reader at a later cut misses a key.
struct Compaction {
  const Site& site;
  const catalog::StreamConfig& config;
  shard::Cut horizon;
  Timestamp now;

  /// With `is_forced`, whether there is anything to look at; else whether it is worth the work.
  [[nodiscard]] Result<bool> is_due(const Surveyed& partition, bool is_forced) const;
  /// It takes as many new records as their keys have memory for, so it may leave some due.
  [[nodiscard]] Result<std::unique_ptr<Editor>> make_editor(const Surveyed& partition) const;
};

/// False only if no compaction of the partition can be due.
[[nodiscard]] bool may_need_compaction(const Surveyed& partition);

}  // namespace weir::rewriter
