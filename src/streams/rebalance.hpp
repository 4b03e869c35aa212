#pragma once

#include "streams/catalog_log.hpp"
#include "streams/storage.hpp"

namespace weir::streams {

/// Spreads every stream over the first `shard_count` shards, and retires the others. Blocks.
///
/// A move is: seal on the old shard, adopt on the new one, a catalog change, release on the old.
/// Only the catalog says who owns a partition, so a crash at any step leaves at most a spare copy
/// of its state, which the next call releases.
[[nodiscard]] Status rebalance(Runtime& runtime, Storage& storage, CatalogLog& catalog,
                               unsigned shard_count);

}  // namespace weir::streams
