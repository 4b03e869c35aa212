#include "streams/adoption.hpp"

#include <ranges>

#include "base/log.hpp"
#include "streams/adoption_report.hpp"
#include "streams/streams_state.hpp"

namespace weir::streams {
namespace {

using catalog::Catalog;

/// More than the moves and restores of one stream that an owner can have kept from tier 2.
constexpr int32_t leader_epochs_per_adoption = 10'000;
/// Bounds the size of one catalog write.
constexpr size_t streams_per_adoption_step = 1000;

Status raise_leader_epochs(Streams::State& state, std::span<const StreamHandle> streams) {
  for (const auto some : streams | std::views::chunk(streams_per_adoption_step)) {
    std::vector<Stream> raised;
    for (const StreamHandle& stream : some) {
      for (catalog::Segment& segment : raised.emplace_back(*stream).segments)
        segment.leader_epoch = segment.leader_epoch + leader_epochs_per_adoption;
    }
    WEIR_TRY(state.runtime.await<Status>(
        [&](auto done) { state.catalog->update(std::move(raised), std::move(done)); }));
  }
  return {};
}

}  // namespace

uint32_t generation(const Streams& streams) {
  return streams.state().storage->data().tenure.generation;
}

ProducerId first_own_producer(const Streams& streams) {
  return streams.state().storage->data().tenure.first_producer;
}

Status release_unknown_partitions(Streams& streams) {
  Streams::State& state = streams.state();
  Storage& storage = *state.storage;
  if (!storage.data().is_adopting || storage.point_time() != Timestamp()) return {};
  for (const auto& shard : storage.shards()) {
    auto keys = state.runtime.await<std::vector<PartitionKey>>(
        [&](auto done) { shard->list_partitions(std::move(done)); });
    state.catalog->view([&](const Catalog& catalog) {
      std::erase_if(keys, [&](const PartitionKey& key) {
        const StreamHandle stream = catalog.find(key.stream);
        return stream ? stream->segment_of(key.partition) != nullptr
                      : key.stream < catalog.counters().next_stream;
      });
    });
    if (keys.empty()) continue;
    log::warning("dropping partitions that were created after the catalog last reached tier 2",
                 {{"partitions", keys.size()}});
    WEIR_TRY(
        state.runtime.await<Status>([&](auto done) { shard->release(keys, std::move(done)); }));
  }
  return {};
}

Status finish_adoption(Streams& streams) {
  Streams::State& state = streams.state();
  Storage& storage = *state.storage;
  if (!storage.data().is_adopting) return {};
  // Chance keeps apart the ids of servers that were restored from the same backup.
  const auto skipped_ranges = static_cast<uint32_t>(1 + state.runtime.random() % 256);
  WEIR_LET(first_producer, state.runtime.await<Result<ProducerId>>([&](auto done) {
    state.catalog->skip_ids(skipped_ranges, std::move(done));
  }));
  WEIR_TRY(raise_leader_epochs(state, state.catalog->view(std::mem_fn(&Catalog::all))));
  // The next adoption skips from here, even if nothing else of this owner reaches tier 2.
  WEIR_TRY(state.runtime.await<Status>([&](auto done) { storage.checkpoint(std::move(done)); }));
  WEIR_TRY(write_adoption_report(streams));
  return storage.end_adoption(first_producer);
}

}  // namespace weir::streams
