#pragma once

#include <functional>
#include <map>
#include <span>

#include "catalog/stream.hpp"
#include "shard/cuts.hpp"
#include "shard/reader.hpp"

namespace weir::rewriter {

using shard::Extent;
using shard::PartitionKey;
using shard::Surveyed;

/// The storage that the rewriter works on, with blocking forms of its calls. For the rewriter's
/// thread alone.
struct Site {
  Runtime& runtime;
  MemoryBudget& memory;
  shard::Reader& reader;
  shard::Cuts& cuts;
  shard::Archiver& archiver;
  std::span<const std::unique_ptr<shard::Shard>> shards;
  size_t journal_file_bytes = 0;
  /// How much of a remote tier 2 the local disk can surely cache.
  uint64_t cached_bytes = 0;
  /// Lower numbers may have been used before, even by another owner of tier 2.
  uint32_t first_pack_number = 0;
  /// Whether to give up the work under way.
  std::function<bool()> is_cancelled;

  [[nodiscard]] const shard::Sources& sources() const { return reader.sources(); }
  /// Fails as `unavailable` if the work is cancelled.
  [[nodiscard]] Status go_on() const;

  using Visit = std::function<Status(std::vector<Surveyed>)>;
  /// Visits the partitions a few hundred at a time, so that no commit waits long for their shard.
  [[nodiscard]] Status survey(ShardId shard, std::span<const PartitionKey> keys,
                              const Visit& visit) const;
  /// Visits every partition that has state on the shard.
  [[nodiscard]] Status survey_all(ShardId shard, const Visit& visit) const;

  [[nodiscard]] Status commit(ShardId shard, std::vector<shard::EncodedEntry> entries) const;
  /// Brings all that has been written into a restore point from which any later owner starts.
  [[nodiscard]] Status checkpoint() const;
  /// The oldest cut that any reader holds, or a new one.
  [[nodiscard]] Result<shard::Cut> oldest_cut() const;
};

[[nodiscard]] inline std::vector<PartitionKey> keys_of(StreamId stream,
                                                       const catalog::Segment& segment) {
  return shard::keys_of({stream, segment.first_partition, segment.partition_count});
}

/// All the streams' partitions.
[[nodiscard]] std::map<ShardId, std::vector<PartitionKey>> keys_by_shard(
    std::span<const catalog::StreamHandle> streams);

/// Keeps the first failure.
inline void note(Status& outcome, Status status) {
  if (outcome) outcome = std::move(status);
}

/// Wants the partition's batches from `first` on that have not been trimmed.
[[nodiscard]] inline shard::Filter held_from(const Surveyed& partition, Offset first = {}) {
  return {.selection = {{std::max(first, partition.held.first)}}};
}

/// Where the first batch from `first` on begins of which `holds` is true, or else the partition's
/// end. `holds` must be true of a page if it is of any batch under it.
[[nodiscard]] Result<Offset> find_batch(const Site& site, const Surveyed& partition, Offset first,
                                        const std::function<bool(const Extent&)>& holds);

}  // namespace weir::rewriter
