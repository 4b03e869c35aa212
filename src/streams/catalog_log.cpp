#include "streams/catalog_log.hpp"

#include "catalog/placement.hpp"

namespace weir::streams {
namespace {

using catalog::Catalog;

constexpr int64_t producer_ids_per_write = 1000;

/// Shard 0 is there whatever the shard count, so the catalog can always be found.
StreamHandle catalog_stream() {
  return std::make_shared<Stream>(catalog::catalog_stream_id, catalog::system_tenant, "catalog",
                                  std::vector<catalog::Segment>{{PartitionId(0), 1, ShardId(0)}});
}

std::vector<StateChange> to_state_changes(std::vector<catalog::Change> changes) {
  std::vector<StateChange> converted;
  converted.reserve(changes.size());
  for (auto& [key, value] : changes) converted.push_back({std::move(key), std::move(value)});
  return converted;
}

}  // namespace

std::unexpected<Error> stream_exists(std::string_view name) {
  return fail(ErrorCode::stream_exists, "stream {} already exists", name);
}

Status check_name_is_free(const Catalog& catalog, TenantId tenant, std::string_view name,
                          bool publishes) {
  if (catalog.find(tenant, name)) return stream_exists(name);
  const bool is_table = !publishes && catalog.find(tenant, Object::Kind::table, name);
  if (!is_table && !catalog.find(tenant, Object::Kind::view, name)) return {};
  return fail(ErrorCode::invalid_stream_name,
              "{} is the name of a {}; drop it, or choose another name", name,
              is_table ? "table" : "view");
}

std::unexpected<Error> no_such_stream(StreamId id) {
  return fail(ErrorCode::unknown_stream, "there is no stream {}", id);
}

CatalogLog::CatalogLog(Streams& streams, Executor& owner)
    : streams_(streams),
      owner_(owner),
      log_(streams, catalog_stream(), PartitionId(0), owner, [this] { return begin_snapshot(); }) {}

PagedStateLog::NextPage CatalogLog::begin_snapshot() const {
  // A page is a small part of a journal file, so the appends that share its sync hardly notice.
  constexpr size_t file_bytes_per_stream = 16 * kib;
  const size_t max_streams = 1 + streams_.options().journal_file_bytes / file_bytes_per_stream;
  return [this, max_streams, bookmark = Catalog::Bookmark()]() mutable {
    return to_state_changes(catalog_.snapshot(bookmark, max_streams));
  };
}

Status CatalogLog::load() {
  catalog_.begin_loading();
  WEIR_TRY(log_.load([this](ByteView key, auto value) { return catalog_.apply(key, value); }));
  catalog_.end_loading();
  log_.expect_live_bytes(catalog_.least_snapshot_bytes());
  version_ = catalog_.version();
  counters_ = catalog_.counters();
  if (counters_.next_producer == ProducerId()) {
    // Were a client of another data directory to hold an id that is given out here, one's batches
    // could pass for duplicates of the other's. The ids stay exact in JavaScript's numbers.
    constexpr uint64_t ranges = 1 << 20;
    counters_.next_producer =
        ProducerId(static_cast<int64_t>(1 + streams_.cluster_id() % ranges) << 32);
  }
  next_producer_ = counters_.next_producer;
  return {};
}

void CatalogLog::create(TenantId tenant, std::string name, int32_t partition_count,
                        catalog::StreamConfig config, DeclarationHandle declaration,
                        Callback<Result<StreamHandle>> done) {
  Name key{tenant, std::move(name)};
  with_name(key, [this, key, partition_count, config = std::move(config),
                  declaration = std::move(declaration), done = std::move(done)]() mutable {
    const auto& [tenant, name] = key;
    if (Status free = check_name_is_free(catalog_, tenant, name, config.is_published); !free) {
      release_name(key);
      return done(std::unexpected(std::move(free).error()));
    }
    const StreamId id = std::exchange(counters_.next_stream, counters_.next_stream + 1);
    const Stream stream{
        id,
        tenant,
        name,
        catalog::place(id, partition_count, streams_.options().shard_count, LeaderEpoch(0)),
        std::move(config),
        std::nullopt,
        std::move(declaration)};
    write({Catalog::put(counters_), Catalog::put(stream)},
          [this, key, id, done = std::move(done)](const Status& status) mutable {
            done(status.transform([&] { return catalog_.find(id); }));
            release_name(key);
          });
  });
}

void CatalogLog::change(TenantId tenant, std::string name, Decide decide, Callback<Status> done) {
  Name key{tenant, std::move(name)};
  with_name(key, [this, key, decide = std::move(decide), done = std::move(done)]() mutable {
    auto finish = [this, key, done = std::move(done)](Status status) mutable {
      done(std::move(status));
      release_name(key);
    };
    auto decided = decide(catalog_);
    if (!decided) return finish(std::unexpected(std::move(decided).error()));
    if (!*decided) return finish({});
    write({std::move(**decided)}, std::move(finish));
  });
}

void CatalogLog::update(std::vector<Stream> streams, Callback<Status> done) {
  owner_.post([this, streams = std::move(streams), done = std::move(done)]() mutable {
    std::vector<catalog::Change> changes;
    changes.reserve(streams.size());
    for (const Stream& stream : streams) changes.push_back(Catalog::put(stream));
    write(std::move(changes), std::move(done));
  });
}

void CatalogLog::new_producer_id(Callback<Result<ProducerId>> done) {
  owner_.post([this, done = std::move(done)]() mutable {
    awaiting_producer_ids_.push_back(std::move(done));
    hand_out_producer_ids();
  });
}

void CatalogLog::skip_ids(uint32_t ranges, Callback<Result<ProducerId>> done) {
  owner_.post([this, skipped = int64_t{ranges} << 32, done = std::move(done)]() mutable {
    counters_.next_stream = counters_.next_stream + skipped;
    next_producer_ = counters_.next_producer = counters_.next_producer + skipped;
    write({Catalog::put(counters_)},
          [first = next_producer_, done = std::move(done)](const Status& status) mutable {
            done(status.transform([&] { return first; }));
          });
  });
}

void CatalogLog::hand_out_producer_ids() {
  auto& awaiting = awaiting_producer_ids_;
  for (; !awaiting.empty() && next_producer_ < catalog_.counters().next_producer;
       awaiting.pop_back()) {
    awaiting.back()(std::exchange(next_producer_, next_producer_ + 1));
  }
  if (awaiting.empty() || std::exchange(is_reserving_, true)) return;
  counters_.next_producer = counters_.next_producer + producer_ids_per_write;
  write({Catalog::put(counters_)}, [this](const Status& status) {
    is_reserving_ = false;
    if (status) return hand_out_producer_ids();
    for (auto& done : std::exchange(awaiting_producer_ids_, {}))
      done(std::unexpected(status.error()));
  });
}

void CatalogLog::write(std::vector<catalog::Change> changes, Callback<Status> done) {
  std::vector<StateChange> stored = to_state_changes(changes);
  log_.write(std::move(stored),
             [this, changes = std::move(changes), done = std::move(done)](Status status) mutable {
               if (status) {
                 const std::scoped_lock lock(mutex_);
                 for (const auto& [key, value] : changes) WEIR_ASSERT(catalog_.apply(key, value));
                 version_ = catalog_.version();
               }
               done(std::move(status));
             });
}

void CatalogLog::with_name(Name name, Job change) {
  owner_.post([this, name = std::move(name), change = std::move(change)]() mutable {
    const auto [entry, is_free] = busy_names_.try_emplace(std::move(name));
    if (is_free) return change();
    entry->second.push_back(std::move(change));
  });
}

void CatalogLog::release_name(const Name& name) {
  const auto released = busy_names_.extract(name);
  for (Job& change : released.mapped()) with_name(name, std::move(change));
}

}  // namespace weir::streams
