#include "streams/adoption.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/log.hpp"
#include "shard/join.hpp"
#include "streams/streams_state.hpp"

namespace weir::streams {
namespace {

using catalog::Catalog;

constexpr const char* report_name = "adoption.txt";
/// More than the moves and restores of one stream that an owner can have kept from tier 2.
constexpr int32_t leader_epochs_per_adoption = 10'000;
/// Bounds the size of one catalog write, and of one look-up.
constexpr size_t streams_per_adoption_step = 1000;
constexpr size_t max_logged_partitions = 1000;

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

std::string in_utc(Timestamp time) {
  using std::chrono::milliseconds;
  return fmt::format("{:%FT%T}Z", std::chrono::sys_time<milliseconds>(milliseconds(time.value)));
}

/// Writes a line for each partition to the report, and the first of them to the log.
class PartitionLines {
 public:
  PartitionLines(Streams& streams, File& file, uint64_t position)
      : streams_(streams), file_(file), position_(position) {}

  /// The streams are of one tenant.
  Status write(std::span<const StreamHandle> some) {
    std::vector<PartitionRef> partitions;
    for (const StreamHandle& stream : some) {
      for (int32_t index = 0; index < stream->partition_count(); ++index)
        partitions.push_back({stream.get(), PartitionId(index)});
    }
    auto holdings = streams_.runtime().await<std::vector<Result<Holding>>>(
        [&](auto done) { streams_.offsets({some.front()->tenant}, partitions, std::move(done)); });
    std::string lines;
    for (size_t index = 0; index < partitions.size(); ++index) {
      const auto& [stream, partition] = partitions[index];
      WEIR_LET(held, std::move(holdings[index]));
      lines += fmt::format("{}\t{}\t{}\t{}\n", stream->name, partition, held.first, held.end);
      if (++count_ > max_logged_partitions) continue;
      log::info("recovered a partition",
                {{"stream", stream->name}, {"partition", partition}, {"end_offset", held.end}});
    }
    return file_.write(std::exchange(position_, position_ + lines.size()), lines);
  }

  [[nodiscard]] size_t count() const { return count_; }

 private:
  Streams& streams_;
  File& file_;
  uint64_t position_;
  size_t count_ = 0;
};

Status write_report(Streams& streams, std::vector<StreamHandle> listed, Timestamp point_time) {
  Storage& storage = *streams.state().storage;
  std::erase_if(listed, [](const StreamHandle& stream) {
    return stream->dropped_at || stream->tenant == catalog::system_tenant;
  });
  std::ranges::sort(listed, {}, [](const StreamHandle& stream) {
    return std::tie(stream->tenant, stream->name);
  });
  const std::string complete_until =
      point_time != Timestamp()
          ? in_utc(point_time)
          : "unknown: an earlier Weir wrote this tier 2, and unless it stopped cleanly its shards "
            "reached it at different times";
  const std::string head = fmt::format(
      "tier2\t{}\ngeneration\t{}\nadopted_at\t{}\ncomplete_until\t{}\n\n"
      "stream\tpartition\tfirst_offset\tend_offset\n",
      storage.store().describe(""), generation(streams), in_utc(streams.runtime().wall_time()),
      complete_until);

  const std::string path = fmt::format("{}/{}", storage.data().path, report_name);
  size_t partition_count = 0;
  WEIR_TRY(storage.disk().replace_file(path, [&](File& file) -> Status {
    WEIR_TRY(file.write(0, head));
    PartitionLines lines(streams, file, head.size());
    const auto shares_tenant = [](const StreamHandle& one, const StreamHandle& next) {
      return one->tenant == next->tenant;
    };
    for (const auto of_tenant : listed | std::views::chunk_by(shares_tenant)) {
      for (const auto some : of_tenant | std::views::chunk(streams_per_adoption_step))
        WEIR_TRY(lines.write(some));
    }
    partition_count = lines.count();
    return {};
  }));
  log::warning("adopted tier 2; what was acknowledged after complete_until may be lost",
               {{"complete_until", complete_until},
                {"streams", listed.size()},
                {"partitions", partition_count},
                {"report", path}});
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
  WEIR_TRY(
      write_report(streams, state.catalog->view(std::mem_fn(&Catalog::all)), storage.point_time()));
  return storage.end_adoption(first_producer);
}

}  // namespace weir::streams
