#include "commits/site.hpp"
#include <filesystem>

namespace weir::commits {

void Contents::apply(const Commit& commit) {
  for (const auto& [key, value] : commit.changes) {
    keys.erase(key);
    if (value) keys.emplace(key, *value);
  }
  for (const state::SpaceId space : commit.dropped)
    std::erase_if(keys, [&](const auto& entry) { return entry.first.first.space == space; });
  for (const auto& [where, values] : commit.events)
    std::ranges::copy(values, std::back_inserter(events[where]));
}

Site::Site(uint64_t seed) : machine(seed, 1 * mib) {}

Status Site::start() {
  WEIR_TRY(machine.start());
  const auto open = [this] {
    store.reset();
    store = std::make_unique<state::Store>(store_memory, store_options);
    return Log::open(*machine.streams, *store);
  };
  const bool has_image = this->has_image();
  WEIR_LET(opened, open().or_else([&](Error error) -> Result<std::unique_ptr<Log>> {
    if (has_image) return open();
    return std::unexpected(std::move(error));
  }));
  log = std::move(opened);
  return {};
}

bool Site::has_image() const {
  return std::filesystem::exists(std::filesystem::path(store_options.spill_directory) / "image");
}

Status Site::stop() {
  log->stop();
  Status status = machine.streams->close();
  crash();
  return status;
}

void Site::crash() {
  log.reset();
  machine.crash();
  store.reset();
}

Result<state::Version> Site::commit(const Commit& commit, const Log::Condition& condition) {
  state::Draft draft(*store);
  draft.begin(state::all_lanes, [] {});
  for (const auto& [where, value] : commit.changes) {
    if (value) {
      draft.put(where.first, where.second, *value);
    } else {
      draft.erase(where.first, where.second);
    }
  }
  for (const state::SpaceId space : commit.dropped) draft.drop(space);
  std::vector<Events> events;
  for (const auto& [where, values] : commit.events) {
    record::BatchBuilder builder;
    for (const std::string& value : values) builder.add(Timestamp(0), "key", value);
    events.push_back(
        {machine.streams->find({}, where.first), PartitionId(where.second), builder.finish()});
  }
  Result<state::Version> version = log->commit(std::array{&draft}, std::move(events), condition);
  draft.end();
  return version;
}

Status Site::commit_and_wait(const Commit& commit) {
  WEIR_LET(version, this->commit(commit));
  return log->await(version, {});
}

Result<Contents> Site::read(const View& view) {
  Contents contents;
  state::Draft draft(*store);
  draft.begin(view.snapshot, false);
  state::Cursor cursor;
  for (state::LaneId lane; lane.value < state::lane_count; lane = lane + 1) {
    for (const state::SpaceId space : store->spaces_in(lane)) {
      for (cursor.open(draft, {space, lane}); cursor.next();)
        contents.keys[{{space, lane}, Bytes(cursor.key())}] = cursor.value();
    }
  }
  for (const streams::StreamHandle& stream : machine.streams->list({})) {
    for (int32_t partition = 0; partition < stream->partition_count(); ++partition) {
      WEIR_LET(events,
               machine.read(stream->name, partition, {}, view.cut, streams::Isolation::committed));
      for (const sim::Event& event : events)
        contents.events[{stream->name, partition}].push_back(event.value);
    }
  }
  return contents;
}

Result<Contents> Site::read() {
  WEIR_LET(view, log->view({}));
  return read(view);
}

uint64_t Site::bytes_in(streams::InternalStream which) {
  const streams::StreamHandle stream = machine.streams->find(which);
  std::vector<streams::PartitionRef> partitions;
  for (PartitionId partition; partition.value < stream->partition_count();
       partition = partition + 1)
    partitions.push_back({stream.get(), partition});
  uint64_t bytes = 0;
  for (const auto& held : machine.runtime.await<std::vector<Result<streams::Holding>>>(
           [&](auto done) { machine.streams->offsets({}, partitions, std::move(done)); })) {
    if (held->first < held->end) bytes += held->bytes;
  }
  return bytes;
}

}  // namespace weir::commits
