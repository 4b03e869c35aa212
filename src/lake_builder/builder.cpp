#include "lake_builder/builder.hpp"

#include <algorithm>
#include <thread>

#include "base/log.hpp"
#include "lake/lake.hpp"
#include "lake_builder/background.hpp"
#include "lake_builder/turn.hpp"
#include "tier2/object_store.hpp"

namespace weir::lake_builder {
namespace {

std::optional<StreamId> id_of(const streams::StreamHandle& stream) {
  return stream ? std::optional(stream->id) : std::nullopt;
}

/// A stream whose files cannot be completed is, to a publisher, like one that SQL cannot read as a
/// table. A full vacuum then withdraws what was published, rather than leave erased rows in it.
Error as_no_table(Error error) {
  if (error.code == ErrorCode::limit_exceeded || error.code == ErrorCode::damaged)
    error.code = ErrorCode::invalid_config;
  return error;
}

}  // namespace

struct Builder::State {
  Workshop workshop;
  const Options options;
  Gate gate;
  Patrol patrol{workshop};
  std::atomic<bool> is_stopping = false;
  std::optional<Background> background;

  std::mutex mutex;
  /// The objects that were still in use when one stream or all were last scrubbed. Files that leave
  /// a table later have nothing to hide, and Iceberg may keep them for long.
  std::map<std::optional<StreamId>, std::set<std::string>> superseded;

  [[nodiscard]] Cancelled or_stopping(const Cancelled& is_cancelled) const {
    return [this, &is_cancelled] { return is_stopping || is_cancelled(); };
  }

  /// The caller has entered the gate.
  Result<Built> build(const streams::Stream& stream, Depth depth, const Cancelled& is_cancelled) {
    Result<Outcome> outcome = take_turn(
        workshop, {stream.tenant}, stream.id,
        {.depth = depth, .published = gate.published(stream.id), .is_cancelled = is_cancelled});
    if (outcome) return std::move(outcome->built);
    return fail(outcome.error().code, "cannot build Parquet for stream \"{}\": {}", stream.name,
                outcome.error().message);
  }

  /// Files that cannot be scrubbed go. The others go with them, since a table has no gaps.
  Status build_or_drop(const streams::Stream& stream, Depth depth, const Cancelled& is_cancelled) {
    const Result<Built> built = build(stream, depth, is_cancelled);
    if (built) return {};
    const lake::TableHandle table = workshop.lake.find(stream.id);
    if (depth != Depth::scrubbed || built.error().code == ErrorCode::unavailable || !table ||
        is_cancelled()) {
      return std::unexpected(built.error());
    }
    log::warning("dropping Parquet files that cannot be rewritten",
                 {{"stream", stream.name}, {"error", built.error().message}});
    return drop_files(workshop, *table);
  }

  /// A stream that fails holds up no other. Only `exact` gives a stream its first files.
  Status build_each(const Caller& caller, const std::set<StreamId>& ids, Depth depth,
                    const Cancelled& is_cancelled) {
    Status outcome;
    for (const StreamId id : ids) {
      if (is_cancelled()) return given_up();
      const Result<Pin> entered = gate.enter(id, is_cancelled);
      WEIR_TRY(entered);
      const streams::StreamHandle stream = workshop.streams.find(caller, id);
      if (!stream || (depth != Depth::exact && !workshop.lake.find(id))) continue;
      const Status built = build_or_drop(*stream, depth, is_cancelled);
      if (!built && outcome && workshop.streams.find(caller, id))
        outcome = std::unexpected(built.error());
    }
    return outcome;
  }

  /// With the streams whose first files are being built.
  [[nodiscard]] std::set<StreamId> with_parquet(const streams::StreamHandle& only) const {
    if (only) return {only->id};
    std::set<StreamId> ids;
    for (const StreamId id : gate.entered()) ids.insert(id);
    for (const StreamId id : workshop.lake.list()) ids.insert(id);
    return ids;
  }
};

Builder::Builder(streams::Streams& streams, const registry::Service& registry,
                 sql::StreamDatabase& database, lake::Lake& lake, Options options)
    : state_(new State{Workshop(streams, registry, database, lake), options}) {}

Builder::~Builder() { stop(); }

void Builder::start() {
  State& state = *state_;
  state.background.emplace(state.workshop, state.gate, state.patrol, state.options,
                           state.is_stopping);
}

void Builder::stop() {
  state_->is_stopping = true;
  state_->background.reset();
}

Result<Built> Builder::bring_up_to_date(const streams::StreamHandle& stream, Depth depth,
                                        const Cancelled& is_cancelled) {
  const Cancelled gives_up = state_->or_stopping(is_cancelled);
  const Result<Pin> entered = state_->gate.enter(stream->id, gives_up);
  WEIR_TRY(entered);
  WEIR_LET(built, state_->build(*stream, depth, gives_up).transform_error(as_no_table));
  if (!built.table->files.empty()) state_->gate.note_published(stream->id, built.cut.time);
  return std::move(built);
}

Status Builder::checkpoint(const Caller& caller, const streams::StreamHandle& stream,
                           const Cancelled& is_cancelled) {
  const Cancelled gives_up = state_->or_stopping(is_cancelled);
  streams::Streams& streams = state_->workshop.streams;
  WEIR_TRY(state_->workshop.lake.sweep());
  WEIR_TRY(state_->patrol.walk(id_of(stream), gives_up));
  std::set<StreamId> ids = state_->with_parquet(stream);
  if (!stream) {
    for (const auto& written : streams.runtime().await<std::vector<streams::StreamHandle>>(
             [&](auto done) { streams.list_changed(LogicalTime(), std::move(done)); })) {
      ids.insert(written->id);
    }
  }
  Status outcome = state_->build_each(caller, ids, Depth::exact, gives_up);
  WEIR_TRY(state_->workshop.lake.collect(id_of(stream)));
  return outcome;
}

Status Builder::scrub(const Caller& caller, const streams::StreamHandle& stream,
                      const Cancelled& is_cancelled) {
  const Cancelled gives_up = state_->or_stopping(is_cancelled);
  const std::set<StreamId> ids = state_->with_parquet(stream);
  Status outcome = state_->build_each(caller, ids, Depth::scrubbed, gives_up);
  for (const StreamId id : ids) {
    if (gives_up()) return given_up();
    Status removed = remove_if_dropped(state_->workshop, state_->gate, id, true, gives_up);
    if (outcome) outcome = std::move(removed);
  }
  WEIR_TRY(state_->workshop.lake.sweep());
  WEIR_LET(in_use, state_->workshop.lake.collect(id_of(stream)));
  const std::scoped_lock lock(state_->mutex);
  state_->superseded[id_of(stream)] = {in_use.begin(), in_use.end()};
  return outcome;
}

Status Builder::delete_superseded(const Caller& /*caller*/, const streams::StreamHandle& stream,
                                  const Cancelled& is_cancelled) {
  const Cancelled gives_up = state_->or_stopping(is_cancelled);
  std::unique_lock lock(state_->mutex);
  const std::set<std::string> superseded = state_->superseded[id_of(stream)];
  lock.unlock();
  for (auto pause = patience;; pause = std::min(2 * pause, 20 * patience)) {
    WEIR_LET(in_use, state_->workshop.lake.collect(id_of(stream)));
    if (std::ranges::none_of(in_use, [&](auto& name) { return superseded.contains(name); })) break;
    if (gives_up()) return given_up();
    std::this_thread::sleep_for(pause);
  }
  lock.lock();
  if (state_->superseded[id_of(stream)] == superseded) state_->superseded.erase(id_of(stream));
  lock.unlock();
  return state_->workshop.streams.store().sweep(lake::folder);
}

}  // namespace weir::lake_builder
