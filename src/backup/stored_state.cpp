#include "backup/stored_state.hpp"

#include <deque>

#include "base/document.hpp"
#include "record/cursor.hpp"
#include "shard/checkpoints.hpp"
#include "shard/partitions.hpp"

namespace weir::backup {
namespace {

constexpr size_t max_open_partitions = 10'000;

Status replay_log(shard::Objects& objects, std::span<const shard::Extent> extents, Offset start,
                  const StoredState::Apply& apply);

Status replay_extent(shard::Objects& objects, const shard::Extent& extent, Offset start,
                     const StoredState::Apply& apply) {
  Bytes bytes(extent.location.length, '\0');
  WEIR_TRY(objects.read(extent.location, bytes.data()));
  if (!shard::is_intact(extent, bytes))
    return damaged(objects.describe(extent.location.file), "a checksum is wrong");
  if (extent.is_page()) {
    const auto children = shard::decode_extents(bytes).value_or(std::vector<shard::Extent>());
    return replay_log(objects, children, start, apply);
  }
  const record::Batch batch(bytes);
  record::Cursor cursor(batch, batch.payload());
  for (record::Record record; cursor.next(record);)
    WEIR_TRY(apply(record.key.value_or(ByteView()), record.value));
  return {};
}

Status replay_log(shard::Objects& objects, std::span<const shard::Extent> extents, Offset start,
                  const StoredState::Apply& apply) {
  Status outcome;
  for (const shard::Extent& extent : extents) {
    if (extent.offsets.end <= start) continue;
    Status replayed = replay_extent(objects, extent, start, apply);
    if (replayed) continue;
    if (!is_fault_of_object(replayed.error())) return replayed;
    outcome = std::move(replayed);
  }
  return outcome;
}

}  // namespace

std::string report_name(StreamId id, const catalog::StreamHandle& stream) {
  if (id == catalog::catalog_stream_id) return "(catalog)";
  if (!stream) return {};
  if (stream->tenant == catalog::system_tenant) return "(" + stream->name + ")";
  return stream->dropped_at ? stream->name + " (dropped)" : stream->name;
}

StoredState::StoredState(tier2::ObjectStore& store, shard::RestorePoint point, Findings& findings,
                         journal::Directory* journal)
    : store_(store), point_(std::move(point)), findings_(findings), journal_(journal) {}

Status StoredState::walk_with(IndexWalk& walk) {
  for (const shard::ShardPoint& shard : point_.shards)
    WEIR_TRY(for_each_partition(shard, std::bind_front(&IndexWalk::add, &walk)));
  return walk.drain();
}

Status StoredState::read_log(ShardId shard, StreamId stream, const Apply& apply) {
  const auto owner = std::ranges::find(point_.shards, shard, &shard::ShardPoint::shard);
  if (owner == point_.shards.end()) return {};
  MemoryBudget memory(offline_memory_bytes);
  WindowedStore windows(store_);
  windows.set_window_bytes(WindowedStore::narrow_bytes);
  shard::Objects objects(windows, memory);
  return for_each_partition(*owner, [&](const shard::PartitionKey& key, Offset start,
                                        std::span<const shard::Extent> extents) {
    return key.stream == stream ? replay_log(objects, extents, start, apply) : Status();
  });
}

const catalog::Catalog& StoredState::catalog() {
  if (catalog_) return *catalog_;
  // The walk reports damage to it, and the names that can be read are still of use.
  std::ignore = read_log(ShardId(0), catalog::catalog_stream_id,
                         std::bind_front(&catalog::Catalog::apply, &catalog_.emplace()));
  return *catalog_;
}

std::string StoredState::name_of(StreamId id) { return report_name(id, catalog().find(id)); }

Status StoredState::for_each_partition(const shard::ShardPoint& shard, const Visit& visit) {
  if (journal_ != nullptr) return for_each_recovered(shard, visit);
  const auto decode_and_visit = [&](const shard::PartitionKey& key, ByteView state) -> Status {
    WEIR_LET(partition, shard::decode_partition(key, state));
    return visit(key, partition.start, partition.extents.resident());
  };
  return for_each_image(shard, decode_and_visit).transform([](bool) {});
}

Status StoredState::for_each_recovered(const shard::ShardPoint& shard, const Visit& visit) {
  std::deque<Bytes> states;
  std::vector<shard::Image> images;
  WEIR_LET(is_whole, for_each_image(shard, [&](const shard::PartitionKey& key, ByteView state) {
             images.push_back({key, states.emplace_back(state)});
             return Status();
           }));
  shard::ImageTable table;
  table.update(images);
  states.clear();
  WEIR_LET(partitions,
           shard::Partitions::restore(std::move(table), shard.position.time, max_open_partitions));
  if (is_whole) {
    WEIR_TRY(findings_.note_named(
        journal_->path_of(shard.position.next_file),
        journal::rehearse_recovery(*journal_, shard.position, [&](const auto& entry) {
          partitions.close_surplus();
          return partitions.apply(entry);
        })));
  }
  for (const shard::PartitionKey& key : partitions.keys()) {
    partitions.close_surplus();
    const shard::Partition& partition = partitions.view(key);
    WEIR_TRY(visit(key, partition.start, partition.extents.resident()));
  }
  return {};
}

Result<bool> StoredState::for_each_image(shard::ShardPoint shard, const VisitImage& visit) {
  Status visited;
  const auto read = [&] {
    return shard::read_checkpoints(store_, shard, [&](const auto& key, ByteView state) {
      return visited = visit(key, state);
    });
  };
  const Status whole = read();
  if (whole) return true;
  if (!visited || !is_fault_of_object(whole.error())) return std::unexpected(whole.error());

  // What a damaged checkpoint replaced may refer to objects that are rightly gone.
  const std::vector<shard::Link> chain = std::exchange(shard.chain, {});
  for (const shard::Link& link : chain) {
    const Status alone = shard::read_checkpoints(store_, {shard.position, {link}},
                                                 [](const auto&, ByteView) { return Status(); });
    const std::string name = shard::checkpoint_name(shard.shard(), link);
    WEIR_TRY(findings_.note(store_.describe(name), alone));
    shard.chain.push_back(link);
    if (!alone) shard.chain.clear();
  }
  WEIR_TRY(read());
  return shard.chain.size() == chain.size();
}

}  // namespace weir::backup
