#include "rewriter/retention.hpp"

namespace weir::rewriter {
namespace {

using shard::Step;

/// Where the shortest run of the newest batches begins that has `kept_bytes` or more.
Result<Offset> newest_bytes_from(const Site& site, const Surveyed& partition, uint64_t kept_bytes) {
  const shard::Filter filter = held_from(partition);
  const auto is_partly_trimmed = [&](const Extent& extent) {
    return extent.is_page() && !filter.covers(extent);
  };
  uint64_t left_bytes = 0;
  WEIR_TRY(site.sources().walk(partition.extents, filter, [&](const Extent& extent) {
    if (is_partly_trimmed(extent)) return Step::descend;
    left_bytes += extent.bytes;
    return Step::next;
  }));
  Offset first;
  WEIR_TRY(site.sources().walk(partition.extents, filter, [&](const Extent& extent) {
    if (is_partly_trimmed(extent) || left_bytes - extent.bytes < kept_bytes) {
      return extent.is_page() ? Step::descend : Step::stop;
    }
    left_bytes -= extent.bytes;
    first = extent.offsets.end;
    return Step::next;
  }));
  return first;
}

}  // namespace

void Consumption::add(const std::string& group, const PartitionKey& key, Offset offset) {
  const auto [position, is_new] = positions_[key.stream][group].try_emplace(key.partition, offset);
  if (!is_new) position->second = std::min(position->second, offset);
}

Offset Consumption::consumed_below(const PartitionKey& key) const {
  const auto groups = positions_.find(key.stream);
  if (groups == positions_.end()) return Offset(0);
  Offset least = Offset::max();
  for (const auto& [name, offsets] : groups->second) {
    const auto offset = offsets.find(key.partition);
    least = std::min(least, offset == offsets.end() ? Offset(0) : offset->second);
  }
  return least;
}

bool has_retention(const catalog::StreamConfig& config) {
  return config.deletes && (config.retention || config.retention_bytes || config.drops_consumed);
}

Result<Offset> retained_from(const Site& site, const Surveyed& partition,
                             const catalog::StreamConfig& config, const Consumption& consumption) {
  Offset first = partition.held.first;
  if (config.retention) {
    const Timestamp now = site.runtime.wall_time();
    WEIR_LET(young, find_batch(site, partition, first, [&](const Extent& extent) {
               return now - extent.arrival < config.retention->count();
             }));
    first = std::max(first, young);
  }
  if (config.retention_bytes) {
    WEIR_LET(newest, newest_bytes_from(site, partition, *config.retention_bytes));
    first = std::max(first, newest);
  }
  if (config.drops_consumed) first = std::max(first, consumption.consumed_below(partition.key));
  return std::min(first, partition.held.stable);
}

}  // namespace weir::rewriter
