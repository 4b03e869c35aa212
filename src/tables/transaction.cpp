#include "tables/transaction.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include <absl/cleanup/cleanup.h>
#include "base/wall_clock.hpp"
#include "dialect/duckdb_errors.hpp"
#include "tables/definition_store.hpp"
#include "tables/remark.hpp"

namespace weir::tables {
namespace {

using sql::Condition;

constexpr unsigned polls_per_check = 256;
/// Each level takes a few KiB of the thread's stack, and a compiled copy of its routine.
constexpr unsigned max_call_depth = 500;

/// It moves every few milliseconds, and costs a few nanoseconds to read.
std::chrono::nanoseconds coarse_now() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

[[noreturn]] void raise_conflict(std::string_view cause) {
  sql::raise(sql::Failure{Condition::serialization_failure,
                          "could not serialize access due to " + std::string(cause),
                          "The transaction might succeed if retried."});
}

}  // namespace

Transaction::Transaction(Database& database, const Caller& caller)
    : database_(database),
      caller_(caller),
      draft_(database.store()),
      emissions_(database.streams()) {}

Transaction::~Transaction() { rollback(); }

void Transaction::begin(state::Lanes lanes) {
  is_stopping_ = false;
  draft_.begin(lanes, [this] { check_cancel(); });
  if (const uint64_t version = database_.definitions_version(); definitions_version_ != version) {
    first_definitions_ = database_.definitions(caller_.tenant);
    definitions_version_ = version;
  }
  is_read_only_ = false;
  open();
}

void Transaction::begin(state::Snapshot snapshot, std::optional<streams::Cut> cut,
                        bool is_read_only) {
  is_stopping_ = false;
  first_definitions_ = database_.definitions(caller_.tenant, snapshot);
  definitions_version_.reset();
  read_version_ = snapshot.version;
  cut_ = std::move(cut);
  is_read_only_ = is_read_only;
  draft_.begin(std::move(snapshot), !is_read_only);
  open();
}

void Transaction::begin_deriving(std::span<state::Draft* const> helpers, bool follows_definitions) {
  begin(state::Lanes());
  draft_.end();
  draft_.begin_deriving([this] { check_cancel(); });
  for (state::Draft* helper : helpers) helper->begin_deriving(nullptr);
  helpers_ = helpers;
  follows_definitions_ = follows_definitions;
}

void Transaction::open() {
  if (definitions_ != first_definitions_) definitions_ = first_definitions_;
  start_time = wall_microseconds();
}

bool Transaction::is_outdated() const {
  return definitions_version_ != database_.definitions_version() &&
         first_definitions_ != database_.definitions(caller_.tenant);
}

void Transaction::validate(state::Lanes more) {
  if (definitions_ != first_definitions_) more = state::all_lanes;
  // Any lane keeps the definitions as they are.
  if (more.none()) more.set(0);
  const bool is_current = draft_.validate(more, [this] { check_cancel(); });
  if (is_outdated()) raise_conflict("a concurrent change of definitions");
  if (!is_current) raise_conflict("concurrent update");
  cut_.reset();
}

Result<state::Version> Transaction::store(std::span<Transaction* const> others,
                                          std::vector<commits::Events> events) {
  if (!helpers_.empty()) {
    state::Lanes lanes = draft_.changed_lanes();
    for (const state::Draft* helper : helpers_) lanes |= helper->changed_lanes();
    draft_.hold(lanes);
  }
  if (draft_.held().none()) draft_.hold(state::Lanes().set(0));
  if (follows_definitions_ && is_outdated()) throw state::LanesWanted{draft_.held()};
  const bool redefines = definitions_ != first_definitions_;
  if (redefines) {
    draft_.hold(state::all_lanes);
    store_definitions(draft_, caller_.tenant, *first_definitions_, *definitions_);
  }
  std::vector<state::Draft*> drafts(helpers_.begin(), helpers_.end());
  bool is_news = redefines;
  const auto include = [&](Transaction& part) {
    WEIR_ASSERT(part.followups_.empty());
    drafts.push_back(&part.draft_);
    is_news |= part.has_captured;
    if (part.emissions_.count() > 0)
      std::ranges::move(part.emissions_.take(), std::back_inserter(events));
  };
  include(*this);
  for (Transaction* other : others) include(*other);
  const auto commit = [&] {
    return database_.log().commit(drafts, std::move(events), {read_version_, streams_read_});
  };
  Database::News& news = database_.news();
  if (is_news) ++news.begun;
  const absl::Cleanup tell = [&] {
    if (!is_news) return;
    ++news.ended;
    news.on_end();
  };
  return redefines ? database_.redefine(caller_.tenant, definitions_, commit) : commit();
}

state::Version Transaction::commit(std::span<Transaction* const> others,
                                   std::vector<commits::Events> events) {
  const auto end_all = [&] {
    for (Transaction* other : others) other->rollback();
    rollback();
  };
  Result<state::Version> version;
  try {
    version = store(others, std::move(events));
  } catch (...) {
    end_all();
    throw;
  }
  end_all();
  if (!version && version.error().code == ErrorCode::concurrent_change) {
    raise_conflict("another transaction's events in a stream that was read");
  }
  return sql::or_raise(std::move(version).transform_error(sql::to_failure));
}

void Transaction::rollback() {
  draft_.end();
  for (state::Draft* helper : std::exchange(helpers_, {})) helper->end();
  follows_definitions_ = true;
  has_captured = false;
  views_read_.clear();
  if (emissions_.count() > 0) emissions_.truncate(0);
  followups_.clear();
  cut_.reset();
  streams_read_.clear();
}

void Transaction::check_writable(std::string_view statement) const {
  if (!is_read_only_) return;
  sql::raise(sql::refuse(Condition::read_only_sql_transaction,
                         "cannot execute {} in a read-only transaction", statement));
}

streams::Cut Transaction::cut_for(StreamId stream) {
  if (!is_serial()) {
    if (!std::ranges::contains(streams_read_, stream)) streams_read_.push_back(stream);
    // Binding needs some cut, for the columns of a stream that has no schema.
    if (cut_) return *cut_;
  } else {
    draft_.hold(state::all_lanes);
  }
  if (!cut_) {
    commits::Log& log = database_.log();
    const auto gives_up = [this] { return is_cancelled(); };
    const Result<commits::View> view =
        log.await(is_serial() ? log.latest() : state::Version(), gives_up).and_then([&] {
          return log.view(gives_up);
        });
    check_cancel();
    cut_ = sql::or_raise(view.transform_error(sql::to_failure)).cut;
  }
  return *cut_;
}

void Transaction::depend_on(std::span<const StreamId> streams, state::Version version) {
  if (streams.empty()) return;
  streams_read_.insert(streams_read_.end(), streams.begin(), streams.end());
  read_version_ = std::min(read_version_, version);
}

void Transaction::check_view(const Table& view) {
  if (std::ranges::contains(views_read_, view.id)) return;
  Remark remark = Remark::on(view, draft_);
  if (!remark.failure.empty()) {
    sql::Failure failure{
        Condition::object_not_in_prerequisite_state,
        fmt::format(R"(view "{}" is out of date: {})", view.name, remark.failure),
        "weir_views shows its state. SET weir.allow_stale = on reads it as it is."};
    if (!allows_stale) sql::raise(failure);
    remark.notices.push_back(std::move(failure.message));
  }
  views_read_.push_back(view.id);
  if (!surroundings.notify) return;
  for (std::string& notice : remark.notices)
    surroundings.notify({Condition::successful_completion, std::move(notice)});
}

auto Transaction::mark() -> Mark {
  return {draft_.mark(), emissions_.count(), followups_.size(),
          definitions_ == first_definitions_ ? nullptr : definitions_};
}

void Transaction::undo(const Mark& mark) {
  draft_.undo(mark.draft);
  emissions_.truncate(mark.emissions);
  if (followups_.size() > mark.followups) followups_.resize(mark.followups);
  const DefinitionsHandle& then = mark.definitions ? mark.definitions : first_definitions_;
  if (definitions_ != then) definitions_ = then;
}

bool Transaction::is_cancelled() const {
  return surroundings.check_cancel && !sql::catching(surroundings.check_cancel);
}

void Transaction::check_cancel() {
  if (!surroundings.check_cancel) return;
  const bool was_stopping = std::exchange(is_stopping_, true);
  surroundings.check_cancel();
  is_stopping_ = was_stopping;
}

void Transaction::check_time() {
  polls_left_ = polls_per_check;
  check_cancel();
  if (depth_ == 0 || coarse_now() < deadline_) return;
  is_stopping_ = true;
  sql::raise(
      sql::Failure{Condition::query_canceled,
                   fmt::format("the transaction has run for over max_transaction_time ({} ms)",
                               database_.limits().max_transaction_time.count()),
                   "Look for an endless loop, or raise --max-transaction-time."});
}

Transaction::Frame::Frame(Transaction& transaction, Kind kind)
    : transaction_(transaction), kind_(kind) {
  if (transaction.depth_ == 0) {
    transaction.deadline_ = coarse_now() + transaction.time_limit_;
    transaction.is_stopping_ = false;
  } else if (transaction.depth_ == max_call_depth) {
    sql::raise(sql::refuse(Condition::statement_too_complex,
                           "stack depth limit exceeded: calls nest at most {} deep",
                           max_call_depth));
  }
  if (kind == Kind::trigger) {
    if (transaction.trigger_depth_ == transaction.cascade_limit_) {
      sql::raise(sql::refuse(Condition::statement_too_complex,
                             "triggers have set each other off over max_cascade_depth ({}) times",
                             transaction.cascade_limit_));
    }
    ++transaction.trigger_depth_;
  }
  ++transaction.depth_;
}

Transaction::Frame::~Frame() {
  --transaction_.depth_;
  if (kind_ == Kind::trigger) --transaction_.trigger_depth_;
}

}  // namespace weir::tables
