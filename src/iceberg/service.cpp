#include "iceberg/service.hpp"

#include "base/log.hpp"
#include "iceberg/publication.hpp"
#include "iceberg/publisher.hpp"
#include "lake/lake.hpp"

namespace weir::iceberg {
namespace {

/// How long a load waits for a new snapshot when there is an earlier one.
constexpr Duration load_patience = std::chrono::seconds(10);
/// Loads add to a table with this many snapshots only so often, or a client that polls a busy
/// stream would bury it in them.
constexpr size_t many_snapshots = 100;
constexpr int64_t crowded_spacing_ms = 5000;

}  // namespace

struct Service::State {
  State(Sources given, Options chosen) : sources(given), options(chosen) {}

  const Sources sources;
  const Options options;
  streams::Streams& streams = sources.streams;
  Runtime& runtime = streams.runtime();
  Directory directory{streams};
  const Publisher publisher{sources, directory, options.snapshot_age};
  std::atomic<bool> is_stopping = false;
  const Cancelled when_stopping = [this] { return is_stopping.load(); };

  std::mutex mutex;
  /// The tables to publish at the next tick, and those for which unused objects may have been put.
  std::map<StreamId, TenantId> outdated;
  std::set<StreamId> littered;

  // These belong to the thread.
  LogicalTime followed;
  std::optional<uint64_t> catalog_version;
  bool has_swept = false;
  std::unique_ptr<Executor> thread = runtime.make_executor("iceberg", 1);

  void note_outdated(StreamId stream) {
    const std::optional<TenantId> tenant = directory.tenant_of(stream);
    if (!tenant) return;
    const std::scoped_lock lock(mutex);
    outdated.emplace(stream, *tenant);
  }

  /// Runs `change` on the stored table in the stream's turn.
  template <typename Change>
  std::invoke_result_t<Change, const Stored&> in_turn(StreamId stream, Stored known,
                                                      const Cancelled& is_cancelled,
                                                      Change change) {
    WEIR_LET(turn, directory.take_turn(stream, is_cancelled));
    WEIR_LET(stored, directory.read(stream, std::move(known)));
    auto outcome = change(stored);
    if (!outcome && outcome.error().code != ErrorCode::unknown_stream) {
      const std::scoped_lock lock(mutex);
      littered.insert(stream);
    }
    turn.reset();
    return outcome;
  }

  /// A stream that SQL cannot read as a table has none to publish, which is no failure here.
  Status publish(const streams::StreamHandle& stream, Care care, const Cancelled& is_cancelled) {
    return in_turn(stream->id, {}, is_cancelled, [&](const Stored& stored) -> Status {
      const Result<Table> table = publisher.publish(stream, stored, care, is_cancelled);
      if (table) return {};
      const ErrorCode code = table.error().code;
      // Its old snapshots may hold erased rows, and no new one can replace them.
      if (code == ErrorCode::damaged && care == Care::scrubbed)
        return directory.remove(stream->id, stored);
      if (code != ErrorCode::unknown_stream && code != ErrorCode::invalid_config) {
        return std::unexpected(table.error());
      }
      return care == Care::scrubbed ? directory.remove(stream->id, stored) : Status();
    });
  }

  Status remove(StreamId stream, const Cancelled& is_cancelled) {
    return in_turn(stream, {}, is_cancelled,
                   [&](const Stored& stored) { return directory.remove(stream, stored); });
  }

  /// Whether the table can stand in for a newer one.
  bool will_do(const streams::Stream& stream, const Table& table) {
    if (table.location != directory.site(stream.id).locate(folder)) return false;
    const auto revisions = runtime.await<Result<std::vector<std::vector<streams::Revision>>>>(
        [&](auto done) { streams.revisions({stream.tenant}, stream, std::move(done)); });
    return revisions && last_revision(*revisions) == table.basis.revised;
  }

  Result<Table> load(const streams::StreamHandle& stream, const Cancelled& is_cancelled) {
    WEIR_LET(last, directory.read(stream->id));
    const bool can_give_up = will_do(*stream, last.table);
    const Instant deadline = runtime.now() + load_patience;
    const Cancelled gives_up = [&] {
      return is_cancelled() || (can_give_up && runtime.now() > deadline);
    };
    Result<Table> table = in_turn(stream->id, last, gives_up, [&](const Stored& stored) {
      const bool is_crowded = stored.table.snapshots.size() >= many_snapshots &&
                              runtime.wall_time() - stored.table.updated < crowded_spacing_ms;
      if (is_crowded && will_do(*stream, stored.table)) return Result<Table>(stored.table);
      return publisher.publish(stream, stored, Care::usual, gives_up);
    });
    if (table || !can_give_up) return table;
    const ErrorCode code = table.error().code;
    if (code != ErrorCode::unavailable && code != ErrorCode::disk_full) return table;
    WEIR_LET(latest, directory.read(stream->id, std::move(last)));
    return latest.object.empty() ? std::move(table) : std::move(latest.table);
  }

  void tick() {
    const Instant start = runtime.now();
    report(find_outdated());
    publish_outdated();
    remove_purged();
    for (const auto& [tenant, stream] : directory.list_expiring(publisher.horizon())) {
      report(in_turn(stream, {}, when_stopping,
                     [&](const Stored& stored) { return publisher.tidy(tenant, stream, stored); }));
    }
    report(remove_litter());
    // Even when ticks take longer than the interval, they leave time for other work.
    const Duration rest =
        std::max(options.interval - (runtime.now() - start), options.interval / 2);
    thread->post_after(rest, [this] { tick(); });
  }

  bool report(const Status& outcome) const {
    if (!outcome && !is_stopping) {
      log::warning("iceberg_upkeep_failed", {{"error", outcome.error().message}});
    }
    return outcome.has_value();
  }

  Status find_outdated() {
    if (directory.is_empty()) return {};
    WEIR_LET(cut,
             runtime.await<Result<streams::Cut>>([&](auto done) { streams.cut(std::move(done)); }));
    const auto changed = runtime.await<std::vector<streams::StreamHandle>>(
        [&](auto done) { streams.list_changed(followed, std::move(done)); });
    for (const streams::StreamHandle& stream : changed) note_outdated(stream->id);
    followed = cut.time;
    return {};
  }

  void publish_outdated() {
    std::unique_lock lock(mutex);
    const auto due = std::exchange(outdated, {});
    lock.unlock();
    for (const auto& [id, tenant] : due) {
      const streams::StreamHandle stream = streams.find({tenant}, id);
      if (stream && !report(publish(stream, Care::usual, when_stopping))) note_outdated(id);
    }
  }

  void remove_purged() {
    const uint64_t version = streams.catalog_version();
    if (std::exchange(catalog_version, version) == version) return;
    for (const auto& [tenant, stream] : directory.list()) {
      const Caller caller{tenant};
      // It may be dropped or restored between any two of these.
      if (streams.find(caller, stream) || streams.is_restorable(caller, stream) ||
          streams.find(caller, stream)) {
        continue;
      }
      if (!report(remove(stream, when_stopping))) catalog_version.reset();
    }
  }

  /// Only a crash or a failure leaves objects that no table names.
  Status remove_litter() {
    std::unique_lock lock(mutex);
    std::set<StreamId> chosen = std::exchange(littered, {});
    lock.unlock();
    if (has_swept && chosen.empty()) return {};
    const Status outcome = directory.remove_orphans(
        [&](StreamId stream) { return !has_swept || chosen.contains(stream); }, when_stopping);
    has_swept = outcome.has_value();
    return outcome;
  }
};

Service::Service(std::unique_ptr<State> state) : state_(std::move(state)) {}

Service::~Service() = default;

Result<std::unique_ptr<Service>> Service::open(Sources sources, Options options) {
  auto owned = std::make_unique<State>(sources, options);
  State* const state = owned.get();
  WEIR_TRY(state->directory.load());
  sources.lake.keep_named(std::bind_front(&Directory::data_files, &state->directory));
  // Merged files are deleted only once the table has moved on from them.
  sources.lake.follow([state](StreamId stream) { state->note_outdated(stream); });
  state->thread->post_after(options.interval, [state] { state->tick(); });
  return std::unique_ptr<Service>(new Service(std::move(owned)));
}

void Service::stop() {
  state_->is_stopping = true;
  state_->thread->stop();
  state_->directory.stop();
}

Result<Loaded> Service::load(const streams::StreamHandle& stream, const Cancelled& is_cancelled) {
  WEIR_LET(table, state_->load(stream, is_cancelled));
  return Loaded{state_->directory.site(stream->id).locate(table.metadata),
                state_->publisher.metadata_of(stream->id, table)};
}

Status Service::checkpoint(const Caller& caller, const streams::StreamHandle& stream,
                           const Cancelled& is_cancelled) {
  for (const StreamId id : stream ? std::vector{stream->id} : state_->sources.lake.list()) {
    if (const streams::StreamHandle found = state_->streams.find(caller, id)) {
      WEIR_TRY(state_->publish(found, Care::checked, is_cancelled));
    }
  }
  return {};
}

Status Service::scrub(const Caller& caller, const streams::StreamHandle& stream,
                      const Cancelled& is_cancelled) {
  Directory& directory = state_->directory;
  const auto is_chosen = [&](StreamId id) { return !stream || stream->id == id; };
  for (const StreamId id : stream ? std::set{stream->id} : directory.list_with_busy()) {
    // A first publication that is under way may be of files from before the erasure.
    WEIR_TRY(directory.take_turn(id, is_cancelled));
    if (directory.tenant_of(id) != caller.tenant) continue;
    const streams::StreamHandle found = state_->streams.find(caller, id);
    WEIR_TRY(found ? state_->publish(found, Care::scrubbed, is_cancelled)
                   : state_->remove(id, is_cancelled));
  }
  return directory.remove_orphans(is_chosen, is_cancelled);
}

}  // namespace weir::iceberg
