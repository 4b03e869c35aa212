#include "sql/workspace.hpp"

#include "dialect/duckdb_errors.hpp"
#include "sql/writes.hpp"

namespace weir::sql {
namespace {

/// An INSERT from a query uses two.
constexpr size_t max_spare_runners = 2;
constexpr size_t max_waiting_notices = 1'000;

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
    WEIR_TRY(catching(
        [&] { spare_runners_.push_back(std::make_unique<Runner>(instance_, caller_, cancel_)); }));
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
  if (writes_) {
    WEIR_TRY(writes_->flush());
    if (writes_->staging().count() > 0) runner->join_transaction(start_time(), &writes_->staging());
  }
  return std::move(runner);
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
  if (status() == TransactionStatus::idle && writes().staging().count() == 0) return {};
  return std::unexpected(
      Failure{.condition = Condition::active_sql_transaction,
              .message = std::string(statement) + " cannot run inside a transaction block",
              .hint = "COMMIT first, or turn autocommit on."});
}

Writes& Workspace::writes() {
  if (!writes_) writes_ = std::make_unique<Writes>(engine_.services());
  return *writes_;
}

int64_t Workspace::start_time() {
  if (!start_time_) start_time_ = microseconds_now();
  return *start_time_;
}

void Workspace::begin() {
  start_time_ = start_time();
  transaction_.begin();
}

Outcome<void> Workspace::commit() {
  WEIR_ASSERT(status() != TransactionStatus::failed);
  abandon_queries(0);
  Outcome<void> outcome;
  if (writes_) outcome = writes_->commit(caller_, [&] { return !cancel_.check(); });
  // Rows that may be stored need the streams that were made for them.
  const bool may_be_stored =
      outcome || outcome.error().condition == Condition::statement_completion_unknown;
  if (may_be_stored) undos_.clear();
  end(outcome.has_value());
  if (!may_be_stored) WEIR_TRY(cancel_.check());
  return outcome;
}

void Workspace::end(bool is_committed) {
  undo_since({});
  is_committed ? transaction_.commit() : transaction_.rollback();
  start_time_.reset();
}

Outcome<void> Workspace::save(const std::string& name) {
  if (writes_) WEIR_TRY(writes_->flush());
  return transaction_.save(name,
                           {writes_ ? writes_->staging().count() : 0, undos_.size(), loan_count_});
}

Outcome<uint64_t> Workspace::rollback_to(const std::string& name) {
  WEIR_LET(progress, transaction_.rollback_to(name));
  undo_since(progress);
  return progress.loans;
}

void Workspace::undo_since(const Progress& progress) {
  abandon_queries(progress.loans);
  if (writes_) writes_->truncate(progress.batches);
  for (; undos_.size() > progress.undos; undos_.pop_back()) undos_.back()();
  ++epoch_;
}

void Workspace::notify(Condition condition, std::string message) {
  if (!settings().shows(condition) || notices_.size() == max_waiting_notices) return;
  notices_.push_back({condition, std::move(message)});
}

}  // namespace weir::sql
