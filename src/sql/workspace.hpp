#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "sql/activity.hpp"
#include "sql/engine.hpp"
#include "sql/runner.hpp"
#include "sql/transaction.hpp"

namespace weir::sql {

struct Target;
class Writes;

/// What a session's statements work with: its transaction, what that has done so far, and its
/// connections to DuckDB. One thread at a time, except for `cancel`.
class Workspace {
 public:
  struct GiveBack {
    Workspace* lender;
    void operator()(Runner* runner) const { lender->take_back(runner); }
  };
  /// A runner with the session's settings. It must not outlive the workspace.
  using Loan = std::unique_ptr<Runner, GiveBack>;

  Workspace(Engine& engine, Instance& instance, const Caller& caller, const Settings& settings);
  /// Rolls back.
  ~Workspace();

  [[nodiscard]] Engine& engine() const { return engine_; }
  [[nodiscard]] const Caller& caller() const { return caller_; }
  [[nodiscard]] const Settings& settings() const { return transaction_.settings(); }
  [[nodiscard]] TransactionStatus status() const { return transaction_.status(); }
  /// For its settings and savepoints. It begins and ends through the calls below.
  [[nodiscard]] Transaction& transaction() { return transaction_; }
  [[nodiscard]] CancelSignal& cancel() { return cancel_; }
  [[nodiscard]] Activity& activity() { return activity_; }
  [[nodiscard]] TableTransaction& tables() { return tables_; }

  /// Says whether the statement that is about to be started or run is the last of its request.
  void expect_end(bool is_last);
  /// Whether that statement is a transaction by itself.
  [[nodiscard]] bool is_alone() const { return is_alone_; }
  /// Refuses work while the transaction is in the failed state.
  [[nodiscard]] Outcome<void> check_usable() const;

  /// A runner that sees the transaction's writes. Its query ends with the transaction at the
  /// latest, or on a rollback to an earlier savepoint.
  [[nodiscard]] Outcome<Loan> borrow_reader();
  /// One for work that reads no stream, which is cheaper.
  [[nodiscard]] Outcome<Loan> borrow();
  /// Runs the open queries of tables to their ends, so that they do not see the write that follows.
  [[nodiscard]] Outcome<void> hold_table_queries();
  /// How many there have been, which orders queries and savepoints.
  [[nodiscard]] uint64_t loan_count() const { return loan_count_; }

  /// Refuses `statement`, which writes, if the transaction is read-only.
  [[nodiscard]] Outcome<void> check_writable(std::string_view statement) const;
  /// Refuses `statement`, which no rollback can undo, in a block or after rows that have been
  /// flushed and wait for the commit.
  [[nodiscard]] Outcome<void> check_outside_block(std::string_view statement);
  [[nodiscard]] Writes& writes();
  /// The same, for a statement that appends to `stream` and fires no trigger.
  [[nodiscard]] Writes& writes_to(StreamId stream);
  /// Ends the batches that are being filled, so that `staged` has every event of the transaction.
  [[nodiscard]] Outcome<void> flush();
  /// Null if it is empty.
  [[nodiscard]] const ingest::Staging* staged() const;
  /// When the transaction began, in microseconds since 1970.
  [[nodiscard]] int64_t start_time();
  /// Changes when a transaction ends or is partly undone.
  [[nodiscard]] uint64_t epoch() const { return epoch_; }
  [[nodiscard]] auto& known_targets() { return known_targets_; }
  /// Has `undo` called if what the transaction has just done is rolled back.
  void on_rollback(std::function<void()> undo) { undos_.push_back(std::move(undo)); }

  /// Starts a block.
  void begin();
  /// Ends the transaction, whatever the outcome.
  [[nodiscard]] Outcome<void> commit();
  void rollback() { end(false); }
  [[nodiscard]] Outcome<void> save(const std::string& name);
  /// Returns the `loan_count` at the savepoint.
  [[nodiscard]] Outcome<uint64_t> rollback_to(const std::string& name);

  void notify(Condition condition, std::string message);
  /// These are thread-safe.
  void notify(Failure notice, const Settings& in_force);
  [[nodiscard]] std::vector<Failure> take_notices();
  [[nodiscard]] size_t notice_count();
  /// Forgets all but the first `kept`.
  void forget_notices(size_t kept);

 private:
  void take_back(Runner* runner);
  void abandon_queries(uint64_t since);
  void undo_since(const Progress& progress);
  void end(bool is_committed);

  Engine& engine_;
  Instance& instance_;
  const Caller caller_;
  Transaction transaction_;
  CancelSignal cancel_;
  Activity activity_;
  std::mutex notices_mutex_;
  std::vector<Failure> notices_;
  size_t notice_bytes_ = 0;
  bool is_alone_ = false;

  uint64_t epoch_ = 0;
  std::optional<int64_t> start_time_;
  /// Null until the session first writes.
  std::unique_ptr<Writes> writes_;
  std::vector<std::function<void()>> undos_;
  std::map<std::string, std::shared_ptr<const Target>> known_targets_;
  TableTransaction tables_{*this, instance_};

  std::vector<std::unique_ptr<Runner>> spare_runners_;
  /// Each with the number of its loan.
  std::vector<std::pair<Runner*, uint64_t>> lent_;
  uint64_t loan_count_ = 0;
};

}  // namespace weir::sql
