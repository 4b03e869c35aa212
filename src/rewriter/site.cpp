#include "rewriter/site.hpp"

#include <ranges>

namespace weir::rewriter {

Status Site::go_on() const {
  if (is_cancelled()) return fail(ErrorCode::unavailable, "the vacuum was cancelled");
  return {};
}

Status Site::survey(ShardId shard, std::span<const PartitionKey> keys, const Visit& visit) const {
  constexpr size_t partitions_per_call = 256;
  for (const auto some : keys | std::views::chunk(partitions_per_call)) {
    WEIR_TRY(go_on());
    WEIR_LET(surveyed, runtime.await<Result<std::vector<Surveyed>>>([&](auto done) {
      shards[shard.value]->survey({some.begin(), some.end()}, std::move(done));
    }));
    WEIR_TRY(visit(std::move(surveyed)));
  }
  return {};
}

Status Site::survey_all(ShardId shard, const Visit& visit) const {
  const auto keys = runtime.await<std::vector<PartitionKey>>(
      [&](auto done) { shards[shard.value]->list_partitions(std::move(done)); });
  return survey(shard, keys, visit);
}

Status Site::commit(ShardId shard, std::vector<shard::EncodedEntry> entries) const {
  // A shard applies a call's entries in one go, while its appends wait.
  constexpr size_t entries_per_call = 2048;
  for (const auto some : entries | std::views::chunk(entries_per_call)) {
    WEIR_TRY(runtime.await<Status>([&](auto done) {
      shards[shard.value]->commit(
          {std::make_move_iterator(some.begin()), std::make_move_iterator(some.end())},
          std::move(done));
    }));
  }
  return {};
}

Status Site::checkpoint() const {
  return runtime.await<Status>([&](auto done) { archiver.checkpoint(std::move(done)); });
}

Result<shard::Cut> Site::oldest_cut() const {
  WEIR_LET(taken, runtime.await<Result<shard::Cut>>(
                      [&](auto done) { cuts.take(shards, std::move(done)); }));
  return cuts.oldest(std::move(taken));
}

std::map<ShardId, std::vector<PartitionKey>> keys_by_shard(
    std::span<const catalog::StreamHandle> streams) {
  std::map<ShardId, std::vector<PartitionKey>> keys;
  for (const catalog::StreamHandle& stream : streams) {
    for (const catalog::Segment& segment : stream->segments)
      std::ranges::copy(keys_of(stream->id, segment), std::back_inserter(keys[segment.shard]));
  }
  return keys;
}

Result<Offset> find_batch(const Site& site, const Surveyed& partition, Offset first,
                          const std::function<bool(const Extent&)>& holds) {
  Offset found = partition.held.end;
  WEIR_TRY(site.sources().walk(partition.extents, held_from(partition, first),
                               [&](const Extent& extent) {
                                 if (!holds(extent)) return shard::Step::next;
                                 if (extent.is_page()) return shard::Step::descend;
                                 found = extent.offsets.first;
                                 return shard::Step::stop;
                               }));
  return found;
}

}  // namespace weir::rewriter
