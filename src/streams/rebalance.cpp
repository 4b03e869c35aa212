#include "streams/rebalance.hpp"

#include <algorithm>
#include <span>

#include "base/log.hpp"
#include "catalog/placement.hpp"
#include "shard/join.hpp"

namespace weir::streams {
namespace {

using catalog::Catalog;
using shard::PartitionImage;
using shard::PartitionKey;

/// Bounds the states in memory at once, and the size of one catalog write.
constexpr size_t streams_per_step = 10'000;

struct Plan {
  /// As they will be.
  std::vector<Stream> streams;
  /// By the shard that they leave.
  std::map<ShardId, std::vector<shard::Departure>> departures;
};

/// The streams that may have partitions to move.
Result<std::vector<StreamHandle>> find_misplaced(const Catalog& catalog, unsigned stored_shards,
                                                 unsigned shard_count) {
  std::vector<StreamHandle> misplaced;
  for (const auto& [id, stream] : catalog.by_id()) {
    const ShardId last = std::ranges::max(stream->segments, {}, &catalog::Segment::shard).shard;
    if (last.value >= stored_shards) {
      return fail(ErrorCode::damaged,
                  "stream {} is on shard {}, whose manifest and journal are missing; restore them "
                  "from a backup",
                  stream->name, last);
    }
    const LeaderEpoch epoch = stream->segments.front().leader_epoch;
    if (stream->segments != catalog::place(id, stream->partition_count(), shard_count, epoch))
      misplaced.push_back(stream);
  }
  return misplaced;
}

Plan plan_moves(std::span<const StreamHandle> streams, unsigned shard_count) {
  Plan plan;
  for (const StreamHandle& stream : streams) {
    const LeaderEpoch epoch =
        std::ranges::max(stream->segments, {}, &catalog::Segment::leader_epoch).leader_epoch + 1;
    Stream moved = *stream;
    moved.segments = catalog::place(stream->id, stream->partition_count(), shard_count, epoch);
    const auto moves = catalog::moves_between(stream->segments, moved.segments);
    for (const catalog::Move& move : moves) {
      plan.departures[move.from].push_back(
          {{stream->id, move.first_partition, move.partition_count}, epoch});
    }
    if (!moves.empty()) plan.streams.push_back(std::move(moved));
  }
  std::ranges::sort(plan.streams, {}, &Stream::id);
  return plan;
}

Status carry_out(Runtime& runtime, Storage& storage, CatalogLog& catalog, Plan plan) {
  std::vector<std::vector<PartitionImage>> arrivals(storage.shard_count());
  for (auto& [from, departures] : plan.departures) {
    WEIR_LET(images, runtime.await<Result<std::vector<PartitionImage>>>([&](auto done) {
      storage.shard(from).seal(std::move(departures), std::move(done));
    }));
    for (PartitionImage& image : images) {
      const Stream& stream =
          *std::ranges::lower_bound(plan.streams, image.key.stream, {}, &Stream::id);
      arrivals[stream.segment_of(image.key.partition)->shard.value].push_back(std::move(image));
    }
  }
  WEIR_TRY(shard::await_all(runtime, storage.shard_count(), [&](unsigned id, auto done) {
    storage.shard(ShardId(id)).adopt(arrivals[id], std::move(done));
  }));
  log::info("moving segments to their new shards", {{"streams", plan.streams.size()}});
  return runtime.await<Status>(
      [&](auto done) { catalog.update(std::move(plan.streams), std::move(done)); });
}

std::vector<PartitionKey> partitions_on(Runtime& runtime, Storage& storage, ShardId shard) {
  return runtime.await<std::vector<PartitionKey>>(
      [&](auto done) { storage.shard(shard).list_partitions(std::move(done)); });
}

/// A stream is in the catalog before it has records, so one that the catalog has never heard of
/// means that shard 0 has been set back. Trusting it would release partitions that are intact.
Status check_catalog_is_current(Runtime& runtime, Storage& storage, CatalogLog& catalog) {
  const StreamId unused = catalog.view(std::mem_fn(&Catalog::counters)).next_stream;
  for (ShardId shard; shard.value < storage.shard_count(); shard = shard + 1) {
    const std::vector<PartitionKey> keys = partitions_on(runtime, storage, shard);
    if (keys.empty() || keys.back().stream < unused) continue;
    return fail(ErrorCode::damaged,
                "shard {} has records of a stream that the catalog lacks, so shard 0's files "
                "(journal/0000-*) are older than the rest; restore them from a backup",
                shard);
  }
  return {};
}

Status release_spare_copies(Runtime& runtime, Storage& storage, CatalogLog& catalog_log) {
  return shard::await_all(runtime, storage.shard_count(), [&](unsigned index, auto done) {
    const ShardId shard(index);
    std::vector<PartitionKey> keys = partitions_on(runtime, storage, shard);
    catalog_log.view([&](const Catalog& catalog) {
      std::erase_if(keys, [&](const PartitionKey& key) {
        const StreamHandle stream = catalog.find(key.stream);
        return stream ? stream->segment_of(key.partition)->shard == shard
                      : key.stream == catalog::catalog_stream_id;
      });
    });
    storage.shard(shard).release(keys, std::move(done));
  });
}

}  // namespace

Status rebalance(Runtime& runtime, Storage& storage, CatalogLog& catalog, unsigned shard_count) {
  WEIR_TRY(check_catalog_is_current(runtime, storage, catalog));
  WEIR_LET(streams, catalog.view([&](const Catalog& current) {
    return find_misplaced(current, storage.shard_count(), shard_count);
  }));
  for (size_t first = 0; first < streams.size(); first += streams_per_step) {
    const size_t count = std::min(streams_per_step, streams.size() - first);
    Plan plan = plan_moves(std::span(streams).subspan(first, count), shard_count);
    if (!plan.streams.empty()) WEIR_TRY(carry_out(runtime, storage, catalog, std::move(plan)));
  }
  // A spare copy is never used, so on a full disk it may wait for the next start.
  if (Status released = release_spare_copies(runtime, storage, catalog);
      !released && released.error().code != ErrorCode::disk_full) {
    return released;
  }
  return storage.retire_shards(shard_count);
}

}  // namespace weir::streams
