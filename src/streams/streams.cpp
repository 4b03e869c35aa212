#include "streams/streams.hpp"

#include "base/log.hpp"
#include "shard/join.hpp"
#include "streams/rebalance.hpp"
#include "streams/streams_state.hpp"

namespace weir::streams {
namespace {

using catalog::Catalog;

struct InternalStreamShape {
  const char* name;
  /// Fixed for good: it decides which partition holds a key.
  int32_t partition_count;
};
/// In the order of `InternalStream`.
constexpr std::array internal_streams{InternalStreamShape{"groups", 16},
                                      InternalStreamShape{"transactions", 16},
                                      InternalStreamShape{"queues", 16}};

Status create_internal_streams(Runtime& runtime, CatalogLog& catalog) {
  for (const auto& [name, partition_count] : internal_streams) {
    auto created = runtime.await<Result<StreamHandle>>([&](auto done) {
      catalog.create(catalog::system_tenant, name, partition_count, std::move(done));
    });
    if (!created && created.error().code != ErrorCode::stream_exists) WEIR_TRY(created);
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Streams>> Streams::open(Runtime& runtime, Disk& disk, MemoryBudget& memory,
                                               Options options) {
  WEIR_LET(storage, Storage::open(runtime, disk, memory, options));
  std::unique_ptr<Streams> streams(
      new Streams(std::make_unique<State>(runtime, memory, std::move(options), std::move(storage),
                                          runtime.make_executor("weir-catalog", 1))));
  State& state = *streams->state_;
  state.catalog = std::make_unique<CatalogLog>(*streams, *state.catalog_thread);
  WEIR_TRY(state.catalog->load());
  WEIR_TRY(rebalance(runtime, *state.storage, *state.catalog, state.options.shard_count));
  WEIR_TRY(create_internal_streams(runtime, *state.catalog));
  return streams;
}

Streams::Streams(std::unique_ptr<State> state) : state_(std::move(state)) {}

Streams::~Streams() {
  state_->catalog_thread->stop();
  state_->storage->stop();
}

Status Streams::close() {
  Status status = state_->storage->retire_shards(0);
  state_->catalog_thread->stop();
  state_->storage->stop();
  return status;
}

Runtime& Streams::runtime() const { return state_->runtime; }
MemoryBudget& Streams::memory() const { return state_->memory; }
const Options& Streams::options() const { return state_->options; }
uint64_t Streams::cluster_id() const { return state_->storage->identity().cluster_id; }
Result<DiskSpace> Streams::disk_space() const { return state_->storage->disk_space(); }
uint64_t Streams::appended_bytes() const { return state_->appended_bytes; }

StreamHandle Streams::find(const Caller& caller, std::string_view name) const {
  return state_->catalog->view(
      [&](const Catalog& catalog) { return catalog.find(caller.tenant, name); });
}

StreamHandle Streams::find(const Caller& caller, StreamId id) const {
  StreamHandle stream =
      state_->catalog->view([&](const Catalog& catalog) { return catalog.find(id); });
  return stream && stream->tenant == caller.tenant ? stream : nullptr;
}

StreamHandle Streams::find(InternalStream which) const {
  return find(Caller{catalog::system_tenant}, internal_streams[std::to_underlying(which)].name);
}

std::vector<StreamHandle> Streams::list(const Caller& caller, std::string_view prefix) const {
  return state_->catalog->view(
      [&](const Catalog& catalog) { return catalog.list(caller.tenant, prefix); });
}

Status Streams::check_create(const Caller& caller, std::string_view name, int32_t partition_count,
                             const Settings& /*settings*/) const {
  WEIR_TRY(catalog::check_stream_name(name));
  if (find(caller, name)) return stream_exists(name);
  if (partition_count < 1 || partition_count > options().limits.max_partitions) {
    return fail(ErrorCode::invalid_partition_count,
                "stream {} cannot have {} partitions; choose from 1 to {} (max-partitions)", name,
                partition_count, options().limits.max_partitions);
  }
  return {};
}

void Streams::create(const Caller& caller, std::string name, int32_t partition_count,
                     Settings /*settings*/, Callback<Result<StreamHandle>> done) {
  if (Status allowed = check_create(caller, name, partition_count); !allowed) {
    return done(std::unexpected(std::move(allowed).error()));
  }
  state_->catalog_thread->post([this, tenant = caller.tenant, name = std::move(name),
                                partition_count, done = std::move(done)]() mutable {
    // The catalog's writes may use the disk reserve, which is not there for new streams.
    if (Status space = state_->storage->check_space(); !space) {
      return done(std::unexpected(std::move(space).error()));
    }
    state_->catalog->create(tenant, std::move(name), partition_count, std::move(done));
  });
}

void Streams::remove(const Caller& caller, StreamId id, Removal /*removal*/,
                     Callback<Status> done) {
  auto drop = [this, done = std::move(done)](Result<StreamHandle> removed) mutable {
    if (!removed) return done(std::unexpected(std::move(removed).error()));
    const Stream& stream = **removed;
    log::info("deleted a stream", {{"stream", stream.name}, {"id", stream.id}});
    const auto drop_segment = [&](unsigned index, Callback<Status> dropped) {
      const catalog::Segment& segment = stream.segments[index];
      state_->storage->shard(segment.shard)
          .drop({stream.id, segment.first_partition, segment.partition_count}, std::move(dropped));
    };
    // The catalog has decided. A shard that cannot note it now does so at the next start.
    shard::join_all(stream.segments.size(), drop_segment,
                    [done = std::move(done)](const Status&) mutable { done({}); });
  };
  state_->catalog->remove(caller.tenant, id, std::move(drop));
}

void Streams::new_producer_id(const Caller& /*caller*/, Callback<Result<ProducerId>> done) {
  state_->catalog->new_producer_id(std::move(done));
}

bool Streams::is_restorable(const Caller& caller, StreamId id) const {
  const StreamHandle stream =
      state_->catalog->view([&](const Catalog& catalog) { return catalog.find(id); });
  return stream && stream->tenant == caller.tenant && stream->dropped_at;
}

}  // namespace weir::streams
