#pragma once

#include "backup/index_walk.hpp"
#include "catalog/catalog.hpp"
#include "journal/directory.hpp"
#include "shard/restore_point.hpp"

namespace weir::backup {

/// What a command works with that has no server's budget to keep to.
constexpr size_t offline_memory_bytes = 2 * gib;

/// The partitions that a start would recover: those of a restore point, and what a stopped server's
/// journal adds to them. It only reads, notes damage, and goes on with what is left. Calls block.
class StoredState {
 public:
  /// If there is a journal, `store` must show its files as objects.
  StoredState(tier2::ObjectStore& store, shard::RestorePoint point, Findings& findings,
              journal::Directory* journal = nullptr);

  /// Walks the index of every partition.
  [[nodiscard]] Status walk_with(IndexWalk& walk);

  using Apply = std::function<Status(ByteView key, std::optional<ByteView> value)>;
  /// Replays the one partition of an internal stream. It goes on after damage, and then fails.
  [[nodiscard]] Status read_log(ShardId shard, StreamId stream, const Apply& apply);
  /// As much of it as can be read.
  [[nodiscard]] const catalog::Catalog& catalog();
  /// Empty if it is not known.
  [[nodiscard]] std::string name_of(StreamId id);

 private:
  using Visit =
      std::function<Status(const shard::PartitionKey&, Offset, std::span<const shard::Extent>)>;
  using VisitImage = std::function<Status(const shard::PartitionKey&, ByteView)>;

  [[nodiscard]] Status for_each_partition(const shard::ShardPoint& shard, const Visit& visit);
  [[nodiscard]] Status for_each_recovered(const shard::ShardPoint& shard, const Visit& visit);
  /// False if some checkpoints had to be left out.
  [[nodiscard]] Result<bool> for_each_image(shard::ShardPoint shard, const VisitImage& visit);

  tier2::ObjectStore& store_;
  const shard::RestorePoint point_;
  Findings& findings_;
  journal::Directory* const journal_;
  std::optional<catalog::Catalog> catalog_;
};

/// How a report names a stream, which may be null.
[[nodiscard]] std::string report_name(StreamId id, const catalog::StreamHandle& stream);

}  // namespace weir::backup
