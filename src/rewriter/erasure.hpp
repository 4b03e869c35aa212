#pragma once

#include <map>
#include <span>

#include "rewriter/packs.hpp"

namespace weir::rewriter {

/// Offsets by partition: sorted, and apart from each other.
using Erasures = std::map<PartitionId, std::vector<shard::OffsetRange>>;

/// Removes the records at these offsets. Markers stay.
[[nodiscard]] Status erase(const Site& site, Packs& packs, const catalog::Stream& stream,
                           const Erasures& erasures);

/// Removes the records that SQL does not show, and so cannot be asked to erase: those of aborted
/// transactions, and the trimmed ones of each partition's first batch.
[[nodiscard]] Status scrub(const Site& site, Packs& packs,
                           std::span<const catalog::StreamHandle> streams);

}  // namespace weir::rewriter
