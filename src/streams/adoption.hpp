#pragma once

#include "base/ids.hpp"
#include "base/result.hpp"

/// What follows when an empty data directory has adopted tier 2. The previous owner may have told
/// clients things that tier 2 never learned, so no id that it may have given out is given again.
namespace weir::streams {

class Streams;

/// How often tier 2 has been adopted.
[[nodiscard]] uint32_t generation(const Streams& streams);
/// Producers with lower ids got them from an earlier owner, so some of their writes may be lost.
[[nodiscard]] ProducerId first_own_producer(const Streams& streams);

// For `Streams::open`. They do nothing unless it is adopting, and block.

/// Forgets partitions that the catalog has not heard of. Only a tier 2 that was last written by an
/// earlier Weir has any. Comes before `rebalance`.
[[nodiscard]] Status release_unknown_partitions(Streams& streams);
/// Skips ids, raises every leader epoch, and reports how far each partition got.
[[nodiscard]] Status finish_adoption(Streams& streams);

}  // namespace weir::streams
