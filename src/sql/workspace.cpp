#include "sql/workspace.hpp"

#include "base/wall_clock.hpp"
#include "dialect/duckdb_errors.hpp"
#include "sql/writes.hpp"
#include "tables/definitions.hpp"

namespace weir::sql {
namespace {

/// An INSERT from a query uses two.
constexpr size_t max_spare_runners = 2;
constexpr size_t max_waiting_notices = 10'000;
constexpr size_t max_waiting_notice_bytes = 16 * mib;

size_t text_bytes_of(const Failure& notice) {
  size_t bytes = 0;
  for (const auto text :
       {&Failure::message, &Failure::hint, &Failure::detail, &Failure::context, &Failure::schema,
        &Failure::table, &Failure::column, &Failure::constraint}) {
    bytes += (notice.*text).size();
  }
  return bytes;
}

/// Whether `client_min_messages` lets it through.
bool is_shown(const Failure& notice, const Settings& settings) {
  if (notice.severity == "INFO") return true;
  if (notice.severity == "WARNING") return settings.shows(Condition::warning);
  if (notice.severity == "NOTICE") return settings.shows(Condition::successful_completion);
  if (notice.severity.empty()) return settings.shows(notice.condition);
  const std::string& least = settings[Settings::find("client_min_messages").value()];
  return least.starts_with("debug") || (least == "log" && notice.severity == "LOG");
}

}  // namespace

Workspace::Workspace(Engine& engine, Instance& instance, const Caller& caller,
                     const Settings& settings)
    : engine_(engine),
      instance_(instance),
      caller_(caller),
      transaction_(settings),
      activity_(engine.activities(), caller.tenant, cancel_, settings) {}

Workspace::~Workspace() { rollback(); }

Outcome<Workspace::Loan> Workspace::borrow() {
  if (spare_runners_.empty()) {
    WEIR_TRY(catching([&] {
      spare_runners_.push_back(std::make_unique<Runner>(instance_, caller_, cancel_, tables_));
    }));
  }
  Loan runner(spare_runners_.back().release(), {this});
  spare_runners_.pop_back();
  lent_.emplace_back(runner.get(), ++loan_count_);
  runner->join_transaction(start_time(), nullptr);
  WEIR_TRY(runner->apply(settings(), activity_.process_id()));
  return runner;
}

Outcome<Workspace::Loan> Workspace::borrow_reader() {
  WEIR_LET(runner, borrow());
  WEIR_TRY(flush());
  runner->join_transaction(start_time(), staged());
  return std::move(runner);
}

Outcome<void> Workspace::hold_table_queries() {
  for (const auto& [runner, number] : lent_) {
    if (runner->is_using_tables()) WEIR_TRY(runner->hold_rest());
  }
  return {};
}

Outcome<void> Workspace::flush() {
  if (writes_) WEIR_TRY(writes_->flush());
  return tables_.stage_events();
}

const ingest::Staging* Workspace::staged() const {
  return writes_ && writes_->staging().count() > 0 ? &writes_->staging() : nullptr;
}

void Workspace::expect_end(bool is_last) {
  is_alone_ = is_last && status() == TransactionStatus::idle && undos_.empty() &&
              (!writes_ || writes_->streams().empty()) && !tables_.has_joined();
}

Outcome<void> Workspace::check_usable() const {
  if (status() != TransactionStatus::failed) return {};
  return refuse(Condition::in_failed_sql_transaction,
                "current transaction is aborted, commands ignored until end of transaction block");
}

void Workspace::take_back(Runner* runner) {
  std::unique_ptr<Runner> owned(runner);
  std::erase_if(lent_, [&](const auto& loan) { return loan.first == runner; });
  runner->finish();
  if (spare_runners_.size() < max_spare_runners) spare_runners_.push_back(std::move(owned));
}

void Workspace::abandon_queries(uint64_t since) {
  for (const auto& [runner, number] : lent_) {
    if (number > since) runner->stop_reading();
  }
}

Outcome<void> Workspace::check_writable(std::string_view statement) const {
  if (!settings().is_read_only()) return {};
  return refuse(Condition::read_only_sql_transaction,
                "cannot execute {} in a read-only transaction", statement);
}

Outcome<void> Workspace::check_outside_block(std::string_view statement) {
  if (status() == TransactionStatus::idle && staged() == nullptr) return {};
  return std::unexpected(
      Failure{.condition = Condition::active_sql_transaction,
              .message = std::string(statement) + " cannot run inside a transaction block",
              .hint = "COMMIT first, or turn autocommit on."});
}

Writes& Workspace::writes() {
  if (!writes_) writes_ = std::make_unique<Writes>(engine_.services());
  return *writes_;
}

Writes& Workspace::writes_to(StreamId stream) {
  if (!writes().streams().contains(stream)) {
    writes_->note_stream(stream, tables_.definitions()->is_watched(stream));
  }
  return *writes_;
}

int64_t Workspace::start_time() {
  if (!start_time_) start_time_ = wall_microseconds();
  return *start_time_;
}

void Workspace::begin() {
  start_time_ = start_time();
  transaction_.begin();
}

Outcome<void> Workspace::commit() {
  WEIR_ASSERT(status() != TransactionStatus::failed);
  abandon_queries(0);
  Outcome<void> outcome = tables_.commit();
  if (outcome && writes_) outcome = writes_->commit(caller_, [&] { return !cancel_.check(); });
  // Rows that may be stored need the streams that were made for them.
  const bool may_be_stored =
      outcome || outcome.error().condition == Condition::statement_completion_unknown;
  if (may_be_stored) undos_.clear();
  end(outcome.has_value());
  if (!may_be_stored) WEIR_TRY(cancel_.check());
  return outcome;
}

void Workspace::end(bool is_committed) {
  abandon_queries(0);
  tables_.end();
  undo_since({});
  if (writes_) writes_->forget_streams();
  is_alone_ = false;
  is_committed ? transaction_.commit() : transaction_.rollback();
  start_time_.reset();
}

Outcome<void> Workspace::save(const std::string& name) {
  WEIR_TRY(flush());
  return transaction_.save(
      name, {writes_ ? writes_->staging().count() : 0, undos_.size(), loan_count_, tables_.mark()});
}

Outcome<uint64_t> Workspace::rollback_to(const std::string& name) {
  WEIR_LET(progress, transaction_.rollback_to(name));
  undo_since(progress);
  return progress.loans;
}

void Workspace::undo_since(const Progress& progress) {
  abandon_queries(progress.loans);
  tables_.undo(progress.tables.get());
  if (writes_) writes_->truncate(progress.batches);
  for (; undos_.size() > progress.undos; undos_.pop_back()) undos_.back()();
  ++epoch_;
}

void Workspace::notify(Condition condition, std::string message) {
  notify({condition, std::move(message)}, settings());
}

void Workspace::notify(Failure notice, const Settings& in_force) {
  if (!is_shown(notice, in_force)) return;
  const std::scoped_lock lock(notices_mutex_);
  if (notices_.size() > max_waiting_notices || notice_bytes_ > max_waiting_notice_bytes) return;
  notice_bytes_ += text_bytes_of(notice);
  if (notices_.size() == max_waiting_notices || notice_bytes_ > max_waiting_notice_bytes) {
    notice = refuse(Condition::warning, "notices after the first {} are left out", notices_.size())
                 .error();
  }
  notices_.push_back(std::move(notice));
}

std::vector<Failure> Workspace::take_notices() {
  const std::scoped_lock lock(notices_mutex_);
  notice_bytes_ = 0;
  return std::exchange(notices_, {});
}

size_t Workspace::notice_count() {
  const std::scoped_lock lock(notices_mutex_);
  return notices_.size();
}

void Workspace::forget_notices(size_t kept) {
  const std::scoped_lock lock(notices_mutex_);
  if (kept >= notices_.size()) return;
  notices_.resize(kept);
  notice_bytes_ = 0;
  for (const Failure& notice : notices_) notice_bytes_ += text_bytes_of(notice);
}

}  // namespace weir::sql
