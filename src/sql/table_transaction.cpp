#include "sql/table_transaction.hpp"

#include <absl/cleanup/cleanup.h>

#include <duckdb/main/client_context.hpp>
#include <ranges>

#include "ddl/statement.hpp"
#include "dialect/duckdb_errors.hpp"
#include "sql/instance.hpp"
#include "sql/table_transaction_state.hpp"
#include "sql/writes.hpp"
#include "workflows/service.hpp"

namespace weir::sql {
namespace {

using Manner = TableTransaction::Manner;

/// While it lives, a cancel also reaches the functions that the machine runs in DuckDB.
class Cancellable {
 public:
  Cancellable(CancelSignal& signal, row_plans::Machine& machine)
      : signal_(signal), context_(machine.context()) {
    signal_.direct_at(&context_);
  }
  ~Cancellable() {
    signal_.direct_at(nullptr);
    context_.interrupted = false;
  }
  Cancellable(const Cancellable&) = delete;
  Cancellable& operator=(const Cancellable&) = delete;

 private:
  CancelSignal& signal_;
  duckdb::ClientContext& context_;
};

size_t size_bytes_of(const ingest::Staging& staging) {
  size_t bytes = 0;
  for (size_t index = 0; index < staging.count(); ++index) bytes += staging.entry(index).size_bytes;
  return bytes;
}

/// The batches of a transaction that commits with tables all go into one round of their log.
std::vector<commits::Events> read_batches(const ingest::Staging& staging, size_t max_bytes) {
  if (size_bytes_of(staging) > max_bytes) {
    raise(refuse(Condition::program_limit_exceeded,
                 "a transaction that uses tables can append {} MiB to streams; commit in "
                 "smaller parts, or raise --memory",
                 max_bytes / mib));
  }
  std::vector<commits::Events> events;
  for (size_t index = 0; index < staging.count(); ++index) {
    const ingest::Staging::Entry entry = staging.entry(index);
    events.push_back({entry.stream, entry.partition});
    or_raise(staging.read(index, events.back().batch).transform_error(to_failure));
  }
  return events;
}

}  // namespace

struct TableTransaction::Mark {
  tables::Transaction::Mark inner;
};

void TableTransaction::State::check(const Status& status) const {
  if (status) return;
  if (status.error().code != ErrorCode::outcome_unknown) or_raise(workspace.cancel().check());
  raise(to_failure(status.error()));
}

void TableTransaction::State::follow_moment() const {
  // Views that have been replaced since then are not in it.
  if (moment && transaction().definitions() ==
                    database->definitions(workspace.caller().tenant, moment->derived))
    transaction().draft().read_derived_at(moment->derived);
}

commits::View TableTransaction::State::take_view() const {
  if (moment && moment->base.cut.undecided) return moment->base;
  Result<commits::View> view = database->log().view(is_cancelled());
  if (!view) check(std::unexpected(view.error()));
  return *std::move(view);
}

void TableTransaction::State::configure(const Settings& now) {
  if (database == nullptr) {
    raise(refuse(Condition::feature_not_supported, "this server has no tables"));
  }
  if (!processor) {
    processor = std::make_unique<reactions::Processor>(
        row_plans::Machine::Services{instance.database(), instance.streams(), *database},
        workspace.caller());
    transaction().surroundings = {
        .check_cancel = [this] { or_raise(workspace.cancel().check()); },
        .notify = [this](Failure notice) { workspace.notify(std::move(notice), settings); },
        .staged = [this] { return workspace.staged(); }};
  }
  if (settings != now) settings = now;
  processor->machine().configure(now, workspace.activity().process_id());
  if (beginning) transaction().set_read_only(began_read_only || now.is_read_only());
}

void TableTransaction::State::join(state::Snapshot snapshot, std::optional<streams::Cut> at,
                                   const Settings& now) {
  configure(now);
  began_read_only = now.is_read_only() || !at;
  cut = at;
  transaction().begin(std::move(snapshot), std::move(at), began_read_only);
  if (moment) transaction().draft().read_derived_at(moment->derived);
  transaction().start_time = start_time;
  if (!streams_read.empty()) {
    transaction().depend_on(std::vector(streams_read.begin(), streams_read.end()), first_read);
  }
  beginning = transaction().mark();
  sequence_values = transaction().sequence_values;
}

void TableTransaction::State::stage_events() {
  if (!beginning || transaction().emissions().count() == 0) return;
  has_emitted = true;
  for (commits::Events& events : transaction().emissions().take()) {
    std::vector<ingest::Encoded> batch;
    batch.push_back({events.partition, std::move(events.batch)});
    check(workspace.writes().staging().add(events.stream, std::move(batch)));
  }
}

void TableTransaction::State::run_joined(Manner manner, Work work) {
  if (beginning) {
    configure(workspace.settings());
  } else if (manner == Manner::reads_by_key && workspace.is_alone()) {
    join(moment ? moment->base.snapshot : database->store().snapshot(), std::nullopt,
         workspace.settings());
  } else {
    configure(workspace.settings());
    commits::View view = take_view();
    join(std::move(view.snapshot), std::move(view.cut), workspace.settings());
  }
  const Cancellable cancellable(workspace.cancel(), processor->machine());
  work(*processor);
  stage_events();
}

void TableTransaction::State::run_alone(Manner manner, Work work) {
  configure(workspace.settings());
  const Cancellable cancellable(workspace.cancel(), processor->machine());
  commits::Log& log = database->log();
  const size_t notice_count = workspace.notice_count();
  // A scan of a stream may be long, so the first try keeps nobody waiting.
  bool is_optimistic = manner == Manner::writes_from_streams;
  state::Lanes lanes = manner == Manner::defines ? state::all_lanes : state::Lanes();
  std::optional<state::Version> version;
  for (; !version; is_optimistic = false) {
    workspace.forget_notices(notice_count);
    check(log.await_room(is_cancelled()));
    try {
      if (is_optimistic) {
        commits::View view = take_view();
        transaction().begin(std::move(view.snapshot), std::move(view.cut), false);
      } else {
        transaction().begin(lanes);
      }
      transaction().start_time = start_time;
      follow_moment();
      transaction().set_read_only(settings.is_read_only());
      work(*processor);
      if (is_optimistic) transaction().validate();
      version = workflows->commit(*processor);
    } catch (const state::LanesWanted& wanted) {
      transaction().rollback();
      lanes |= wanted.lanes;
    } catch (const std::exception& exception) {
      const Condition condition = translate(exception, {}).condition;
      const bool is_stale = is_optimistic ? condition == Condition::serialization_failure
                                          : transaction().is_outdated();
      transaction().rollback();
      if (is_stale && condition != Condition::query_canceled) continue;
      // The failure may tell of changes that a crash would still take back.
      if (!log.await(log.latest(), is_cancelled())) or_raise(workspace.cancel().check());
      throw;
    }
  }
  check(log.await(*version, is_cancelled()));
}

void TableTransaction::State::commit_joined() {
  tables::Transaction& own = transaction();
  commits::Log& log = database->log();
  const bool needs_all_lanes = !own.followups().empty();
  const bool has_changes = needs_all_lanes || has_emitted || own.draft().has_changes() ||
                           own.definitions() != own.first_definitions();
  const bool has_batches = workspace.staged() != nullptr;
  const bool has_outside_events =
      has_batches && std::ranges::contains(workspace.writes().streams() | std::views::values, true);
  const size_t max_batch_bytes = database->streams().memory().capacity_bytes() / 8;
  // One statement may copy any amount from tables to a stream, then as a producer would.
  if (!has_changes &&
      (!has_batches || has_outside_events ||
       (workspace.is_alone() && size_bytes_of(*workspace.staged()) > max_batch_bytes))) {
    if (began_read_only ||
        (own.sequence_values == sequence_values && !database->store().has_changed_counters())) {
      return;
    }
    const state::Version version = or_raise(log.commit({}, {}).transform_error(to_failure));
    return check(log.await(version, is_cancelled()));
  }
  if (has_outside_events) {
    raise(
        refuse(Condition::feature_not_supported,
               "a transaction that changes tables can write a stream that has triggers only by "
               "its SQL name and its own columns; load the records in a transaction of their own"));
  }
  std::vector<commits::Events> events;
  if (has_batches) {
    const auto is_watched = [&](StreamId id) {
      return own.first_definitions()->is_watched(id) && own.definitions()->is_watched(id);
    };
    if (std::ranges::any_of(workspace.writes().streams() | std::views::keys, is_watched)) {
      raise(refuse(Condition::serialization_failure,
                   "could not serialize access due to a new trigger on a stream that was written"));
    }
    events = read_batches(*workspace.staged(), max_batch_bytes);
    workspace.writes().truncate(0);
  }
  if (!own.is_serial()) check(log.await_room(is_cancelled()));
  configure(workspace.settings());
  const Cancellable cancellable(workspace.cancel(), processor->machine());
  if (!own.is_serial()) own.validate(needs_all_lanes ? state::all_lanes : state::Lanes());
  try {
    const state::Version version = workflows->commit(*processor, std::move(events));
    check(log.await(version, is_cancelled()));
  } catch (const state::LanesWanted&) {
    raise(refuse(Condition::serialization_failure,
                 "could not serialize access due to concurrent update"));
  }
}

TableTransaction::TableTransaction(Workspace& workspace, Instance& instance)
    : state_(std::make_unique<State>(workspace, instance)) {}

TableTransaction::~TableTransaction() = default;

bool TableTransaction::has_joined() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->beginning.has_value();
}

tables::DefinitionsHandle TableTransaction::definitions() const {
  static const auto none = std::make_shared<const tables::Definitions>();
  const std::scoped_lock lock(state_->mutex);
  if (state_->beginning) return state_->transaction().definitions();
  tables::Database* const database = state_->database;
  return database != nullptr ? database->definitions(state_->workspace.caller().tenant) : none;
}

void TableTransaction::read_at(std::shared_ptr<const views::Moment> moment) {
  const std::scoped_lock lock(state_->mutex);
  state_->moment = std::move(moment);
}

Outcome<void> TableTransaction::bind(std::string_view text, Work work) {
  State& state = *state_;
  const std::scoped_lock lock(state.mutex);
  Outcome<void> outcome = catching(
      [&] {
        state.configure(state.workspace.settings());
        if (!state.beginning)
          state.transaction().begin(state.database->store().snapshot(), {}, false);
        work(*state.processor);
      },
      text);
  if (!state.beginning && state.processor) state.transaction().rollback();
  return outcome;
}

Outcome<void> TableTransaction::run(Manner manner, std::string_view text, Work work) {
  State& state = *state_;
  Workspace& workspace = state.workspace;
  const bool writes = manner >= Manner::writes;
  if (writes) WEIR_TRY(workspace.hold_table_queries());
  WEIR_TRY(workspace.flush());
  const std::scoped_lock lock(state.mutex);
  state.start_time = workspace.start_time();
  Outcome<void> outcome = catching(
      [&] {
        const bool is_alone = writes && workspace.is_alone() && !state.beginning;
        is_alone ? state.run_alone(manner, work) : state.run_joined(manner, work);
      },
      text);
  // Only the signal knows why.
  if (!outcome && outcome.error().condition == Condition::query_canceled) {
    WEIR_TRY(workspace.cancel().check());
  }
  return outcome;
}

Outcome<std::string> TableTransaction::define(const ddl::Statement& statement, bool at_once) {
  State& state = *state_;
  Workspace& workspace = state.workspace;
  std::string tag;
  const auto work = [&](reactions::Processor& processor) {
    processor.refresh();
    ddl::Context context{processor, *state.workflows, workspace.settings()};
    const absl::Cleanup keep_ending = [&] {
      if (context.on_end) state.endings.push_back(std::move(context.on_end));
    };
    tag = statement.run(context);
  };
  if (at_once && !has_joined()) {
    const std::scoped_lock lock(state.mutex);
    state.start_time = workspace.start_time();
    WEIR_TRY(catching([&] { state.run_alone(Manner::defines, work); }));
  } else {
    WEIR_TRY(run(Manner::defines, {}, work));
  }
  if (!has_joined()) end();
  return tag;
}

Outcome<void> TableTransaction::join_in_turn() {
  State& state = *state_;
  const std::scoped_lock lock(state.mutex);
  return catching([&] {
    commits::Log& log = state.database->log();
    state.moment.reset();
    state.configure(state.workspace.settings());
    state.check(log.await_room(state.is_cancelled()));
    state.transaction().begin(state::all_lanes);
    state.transaction().start_time = state.workspace.start_time();
    state.beginning = state.transaction().mark();
    state.began_read_only = false;
    state.check(log.await(log.latest(), state.is_cancelled()));
    state.cut = state.take_view().cut;
  });
}

Outcome<void> TableTransaction::stage_events() {
  const std::scoped_lock lock(state_->mutex);
  return catching([&] { state_->stage_events(); });
}

std::shared_ptr<const TableTransaction::Mark> TableTransaction::mark() {
  const std::scoped_lock lock(state_->mutex);
  return state_->beginning ? std::make_shared<Mark>(state_->transaction().mark()) : nullptr;
}

void TableTransaction::undo(const Mark* mark) {
  const std::scoped_lock lock(state_->mutex);
  if (!state_->beginning) return;
  state_->transaction().undo(mark != nullptr ? mark->inner : *state_->beginning);
}

Outcome<void> TableTransaction::commit() {
  if (!has_joined()) return {};
  WEIR_TRY(state_->workspace.flush());
  const std::scoped_lock lock(state_->mutex);
  Outcome<void> outcome = catching([&] { state_->commit_joined(); });
  // A commit that has failed may hold lanes.
  state_->transaction().rollback();
  state_->beginning.reset();
  return outcome;
}

void TableTransaction::forget_sequence_values() {
  const std::scoped_lock lock(state_->mutex);
  if (!state_->processor) return;
  state_->transaction().sequence_values.clear();
  state_->transaction().last_sequence_value.reset();
}

void TableTransaction::end() {
  State& state = *state_;
  const std::scoped_lock lock(state.mutex);
  if (state.beginning) state.transaction().rollback();
  state.beginning.reset();
  state.cut.reset();
  state.moment.reset();
  state.has_emitted = false;
  state.streams_read.clear();
  for (const auto& ending : std::exchange(state.endings, {})) ending();
}

}  // namespace weir::sql
