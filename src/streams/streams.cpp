#include "streams/streams.hpp"

#include "catalog/broker_configs.hpp"
#include "catalog/group_name.hpp"
#include "catalog/placement.hpp"
#include "shard/join.hpp"
#include "streams/adoption.hpp"
#include "streams/dropping.hpp"
#include "streams/published.hpp"
#include "streams/rebalance.hpp"
#include "streams/streams_state.hpp"

namespace weir::streams {
namespace {

using catalog::Catalog;
using catalog::max_group_name_bytes;
using Decision = CatalogLog::Decision;

struct InternalStreamShape {
  const char* name;
  /// Fixed for good: it decides which partition holds a key.
  int32_t partition_count;
};
/// In the order of `InternalStream`.
constexpr std::array internal_streams{
    InternalStreamShape{"groups", 16},  InternalStreamShape{"transactions", 16},
    InternalStreamShape{"queues", 16},  InternalStreamShape{"schemas", 1},
    InternalStreamShape{"lake", 1},     InternalStreamShape{"iceberg", 1},
    InternalStreamShape{"commits", 16}, InternalStreamShape{"checkpoints", 17}};

Status create_internal_streams(Runtime& runtime, CatalogLog& catalog) {
  return shard::await_all(runtime, internal_streams.size(), [&](unsigned index, auto done) {
    const auto& [name, partition_count] = internal_streams[index];
    catalog.create(catalog::system_tenant, name, partition_count, {}, nullptr,
                   [done = std::move(done)](const Result<StreamHandle>& created) mutable {
                     const bool exists =
                         created || created.error().code == ErrorCode::stream_exists;
                     done(exists ? Status() : std::unexpected(created.error()));
                   });
  });
}

void create_stream(Streams::State& state, TenantId tenant, std::string name,
                   int32_t partition_count, Result<catalog::StreamConfig> config,
                   DeclarationHandle declaration, Callback<Result<StreamHandle>> done) {
  if (!config) return done(std::unexpected(std::move(config).error()));
  state.catalog_thread->post([&state, tenant, name = std::move(name), partition_count,
                              config = std::move(*config), declaration = std::move(declaration),
                              done = std::move(done)]() mutable {
    // The catalog's writes may use the disk reserve, which is not there for new streams.
    if (Status space = state.storage->check_space(); !space) {
      return done(std::unexpected(std::move(space).error()));
    }
    state.catalog->create(tenant, std::move(name), partition_count, std::move(config),
                          std::move(declaration), std::move(done));
  });
}

Dropping dropping(Streams::State& state) {
  return {state.runtime, *state.storage, *state.catalog, *state.catalog_thread};
}

Status check_partition_count(std::string_view name, int32_t count, int32_t least,
                             const Limits& limits) {
  if (least <= count && count <= limits.max_partitions) return {};
  return fail(ErrorCode::invalid_partition_count,
              "stream {} cannot have {} partitions; choose from {} to {} (max-partitions)", name,
              count, least, limits.max_partitions);
}

/// Stores what `edit(Stream&)` makes of a stream that exists, unless `only_checks`.
template <typename Edit>
void edit_stream(CatalogLog& log, TenantId tenant, StreamId id, bool only_checks, Edit edit,
                 Callback<Status> done) {
  const StreamHandle stream = log.find(id);
  if (!stream || stream->tenant != tenant) return done(no_such_stream(id));
  auto decide = [id, only_checks, edit = std::move(edit)](const Catalog& catalog) -> Decision {
    const StreamHandle current = catalog.find(id);
    if (!current || current->dropped_at) return no_such_stream(id);
    Stream edited = *current;
    WEIR_TRY(edit(edited));
    if (only_checks) return std::nullopt;
    return Catalog::put(edited);
  };
  log.change(tenant, stream->name, std::move(decide), std::move(done));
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
  WEIR_TRY(release_unknown_partitions(*streams));
  WEIR_TRY(rebalance(runtime, *state.storage, *state.catalog, state.options.shard_count));
  WEIR_TRY(finish_adoption(*streams));
  // After an adoption's jump in ids, so that none gets the id of a stream that tier 2 never saw.
  WEIR_TRY(create_internal_streams(runtime, *state.catalog));
  dropping(state).purge_when_due();
  state.start_rewriter();
  return streams;
}

Streams::Streams(std::unique_ptr<State> state) : state_(std::move(state)) {}

Streams::~Streams() {
  state_->stop_rewriter();
  state_->catalog_thread->stop();
  state_->storage->stop();
}

Status Streams::close() {
  state_->stop_rewriter();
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
tier2::ObjectStore& Streams::store() const { return state_->storage->store(); }
void Streams::checkpoint(Callback<Status> done) { state_->storage->checkpoint(std::move(done)); }

StreamHandle Streams::find(const Caller& caller, std::string_view name) const {
  return state_->catalog->view(
      [&](const Catalog& catalog) { return catalog.find(caller.tenant, name); });
}

StreamHandle Streams::find(const Caller& caller, StreamId id) const {
  StreamHandle stream = state_->catalog->find(id);
  return stream && stream->tenant == caller.tenant && !stream->dropped_at ? stream : nullptr;
}

StreamHandle Streams::find(InternalStream which) const {
  return find(Caller{catalog::system_tenant}, internal_streams[std::to_underlying(which)].name);
}

std::vector<StreamHandle> Streams::list(const Caller& caller, std::string_view prefix,
                                        Page page) const {
  // A change to the catalog waits for each view to end.
  constexpr size_t streams_per_view = 4096;
  std::vector<StreamHandle> streams;
  while (true) {
    const size_t limit = std::min(streams_per_view, page.limit - streams.size());
    std::vector<StreamHandle> some = state_->catalog->view([&](const Catalog& catalog) {
      return catalog.list(caller.tenant, prefix, page.after, limit);
    });
    std::ranges::move(some, std::back_inserter(streams));
    if (some.size() < streams_per_view) return streams;
    page.after = streams.back()->name;
  }
}

std::vector<StreamHandle> Streams::list_dropped(const Caller& caller) const {
  return state_->catalog->view([&](const Catalog& catalog) {
    std::vector<StreamHandle> streams;
    for (const auto& [time, stream] : catalog.dropped()) {
      if (stream->tenant == caller.tenant) streams.push_back(stream);
    }
    return streams;
  });
}

bool Streams::is_restorable(const Caller& caller, StreamId id) const {
  const StreamHandle stream = state_->catalog->find(id);
  return stream && stream->tenant == caller.tenant && stream->dropped_at;
}

uint64_t Streams::catalog_version() const { return state_->catalog->version(); }

Status Streams::check_create(const Caller& caller, std::string_view name, int32_t partition_count,
                             const Settings& settings) const {
  WEIR_TRY(catalog::check_stream_name(name));
  WEIR_TRY(state_->catalog->view(
      [&](const Catalog& catalog) { return check_name_is_free(catalog, caller.tenant, name); }));
  WEIR_TRY(check_partition_count(name, partition_count, 1, options().limits));
  WEIR_TRY(reconfigure_for_client({}, catalog::reset_to(settings)));
  return {};
}

void Streams::create(const Caller& caller, std::string name, int32_t partition_count,
                     Settings settings, Callback<Result<StreamHandle>> done,
                     DeclarationHandle declaration) {
  auto config = check_create(caller, name, partition_count).and_then([&] {
    return reconfigure_for_client({}, catalog::reset_to(std::move(settings)));
  });
  create_stream(*state_, caller.tenant, std::move(name), partition_count, std::move(config),
                std::move(declaration), std::move(done));
}

void create_published(Streams& streams, const Caller& caller, std::string name,
                      int32_t partition_count, Settings settings, DeclarationHandle declaration,
                      Callback<Result<StreamHandle>> done) {
  auto config = [&]() -> Result<catalog::StreamConfig> {
    WEIR_TRY(catalog::check_stream_name(name));
    WEIR_TRY(check_partition_count(name, partition_count, 1, streams.options().limits));
    return published_config(std::move(settings));
  }();
  create_stream(streams.state(), caller.tenant, std::move(name), partition_count, std::move(config),
                std::move(declaration), std::move(done));
}

void declare_published(Streams& streams, const Caller& caller, StreamId id,
                       DeclarationHandle declaration, Callback<Status> done) {
  auto edit = [declaration = std::move(declaration)](Stream& stream) -> Status {
    if (!stream.config.is_published) return no_such_stream(stream.id);
    stream.declaration = declaration;
    return {};
  };
  edit_stream(*streams.state().catalog, caller.tenant, id, false, std::move(edit), std::move(done));
}

void purge_published(Streams& streams, const Caller& caller, StreamId id, Callback<Status> done) {
  const StreamHandle stream = streams.find(caller, id);
  if (!stream || !stream->config.is_published) return done(no_such_stream(id));
  dropping(streams.state()).purge(*stream, std::move(done));
}

void Streams::declare(const Caller& caller, StreamId id, DeclarationHandle from,
                      DeclarationHandle to, Callback<Status> done) {
  auto edit = [from = std::move(from), to = std::move(to)](Stream& stream) -> Status {
    WEIR_TRY(check_not_published(stream, "alter"));
    if (from && stream.declaration ? *from != *stream.declaration : from != stream.declaration) {
      return fail(ErrorCode::concurrent_change,
                  "stream {} was altered by somebody else meanwhile; try again", stream.name);
    }
    stream.declaration = to;
    return {};
  };
  edit_stream(*state_->catalog, caller.tenant, id, false, std::move(edit), std::move(done));
}

void Streams::configure(const Caller& caller, StreamId id, Reconfiguration change,
                        Callback<Status> done) {
  const bool only_checks = change.only_checks;
  auto edit = [this, change = std::move(change)](Stream& stream) -> Status {
    WEIR_TRY(check_not_published(stream, "configure"));
    WEIR_LET(config, reconfigure_for_client(stream.config, change));
    WEIR_TRY(state_->guard(stream, &config));
    stream.config = std::move(config);
    return {};
  };
  edit_stream(*state_->catalog, caller.tenant, id, only_checks, std::move(edit), std::move(done));
}

void Streams::add_partitions(const Caller& caller, StreamId id, int32_t partition_count,
                             bool only_checks, Callback<Status> done) {
  const auto edit = [this, partition_count](Stream& stream) -> Status {
    WEIR_TRY(check_not_published(stream, "add partitions to"));
    WEIR_TRY(check_partition_count(stream.name, partition_count, stream.partition_count() + 1,
                                   options().limits));
    stream.segments = catalog::extend(stream, partition_count, options().shard_count);
    return {};
  };
  edit_stream(*state_->catalog, caller.tenant, id, only_checks, edit, std::move(done));
}

void Streams::remove(const Caller& caller, StreamId id, Removal removal, Callback<Status> done) {
  const StreamHandle stream = state_->catalog->find(id);
  if (!stream || stream->tenant != caller.tenant) return done(no_such_stream(id));
  if (Status allowed = check_not_published(*stream, "delete").and_then([&] {
        return state_->guard(*stream, nullptr);
      });
      !allowed)
    return done(std::move(allowed));
  if (removal == Removal::purge) return dropping(*state_).purge(*stream, std::move(done));
  dropping(*state_).drop(*stream, std::move(done));
}

void Streams::guard_changes(Guard check) { state_->guard = std::move(check); }

void Streams::restore(const Caller& caller, std::string name, Callback<Result<StreamHandle>> done) {
  dropping(*state_).restore(caller.tenant, std::move(name), std::move(done));
}

catalog::GroupConfigHandle Streams::group_config(const Caller& caller,
                                                 std::string_view group) const {
  return state_->catalog->view(
      [&](const Catalog& catalog) { return catalog.group_config(caller.tenant, group); });
}

std::vector<std::string> Streams::configured_groups(const Caller& caller) const {
  return state_->catalog->view(
      [&](const Catalog& catalog) { return catalog.configured_groups(caller.tenant); });
}

void Streams::configure_group(const Caller& caller, std::string group, Reconfiguration change,
                              Callback<Status> done) {
  if (group.empty() || group.size() > max_group_name_bytes) {
    return done(fail(ErrorCode::invalid_argument, "a group's name must have 1 to {} bytes",
                     max_group_name_bytes));
  }
  auto decide = [this, tenant = caller.tenant, group,
                 change = std::move(change)](const Catalog& catalog) -> Decision {
    const catalog::GroupConfigHandle current = catalog.group_config(tenant, group);
    WEIR_LET(config, catalog::reconfigure_for(tenant, *current, change));
    if (change.only_checks || config.settings == current->settings) return std::nullopt;
    if (current->settings.empty()) WEIR_TRY(state_->storage->check_space());
    return Catalog::put(tenant, group, config);
  };
  state_->catalog->change(caller.tenant, std::move(group), std::move(decide), std::move(done));
}

void Streams::new_producer_id(const Caller& /*caller*/, Callback<Result<ProducerId>> done) {
  state_->catalog->new_producer_id(std::move(done));
}

}  // namespace weir::streams
