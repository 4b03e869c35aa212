#pragma once

#include "shard/requests.hpp"

/// Kafka's control batch, which ends a transaction in one partition.
namespace weir::shard {

[[nodiscard]] Bytes marker_batch(const Marker& marker, Timestamp now);
/// `batch` is a control batch. False if compaction has emptied it.
[[nodiscard]] bool is_abort_marker(const record::Batch& batch);

}  // namespace weir::shard
