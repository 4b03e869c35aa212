#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/prepared_statement.hpp"
#include "sql/runner.hpp"
#include "sql/transaction.hpp"

namespace weir::sql {

class Session;

/// A query under way. Destroying it abandons the query. It must not outlive its session.
class Cursor {
 public:
  Cursor(Session& session, StatementHandle statement, std::unique_ptr<Runner> runner);
  ~Cursor();

  [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }
  /// The next rows, valid until the next call. Null after the last. Blocks.
  [[nodiscard]] Outcome<const Rows*> fetch();

 private:
  friend class Session;

  Session& session_;
  StatementHandle statement_;
  /// Null once the result has ended.
  std::unique_ptr<Runner> runner_;
  std::vector<Column> columns_;
};

/// One client's settings, transaction and prepared statements. Its calls block, and belong to one
/// thread, except `cancel`.
class Session {
 public:
  /// `settings` become the session's own defaults.
  [[nodiscard]] static Outcome<std::unique_ptr<Session>> open(Engine& engine, const Caller& caller,
                                                              const Settings& settings);
  ~Session();

  /// Statements without parameters.
  [[nodiscard]] Outcome<std::vector<StatementHandle>> parse(std::string_view text);

  /// Keeps one statement under `name`, and infers the parameter types that are not declared. The
  /// statement without a name gives way to the next.
  [[nodiscard]] Outcome<StatementHandle> prepare(const std::string& name, std::string_view text,
                                                 std::vector<std::optional<Type>> declared);
  [[nodiscard]] Outcome<StatementHandle> find_prepared(const std::string& name) const;
  void deallocate(const std::string& name) { prepared_.erase(name); }

  /// Fixes `statement.columns`, if it is a query, without running it.
  [[nodiscard]] Outcome<void> describe(PreparedStatement& statement);

  /// Starts a query, with one argument for each of its parameter types.
  [[nodiscard]] Outcome<std::unique_ptr<Cursor>> start(const StatementHandle& query,
                                                       std::span<const Argument> arguments);
  /// Returns the command's tag.
  [[nodiscard]] Outcome<std::string_view> run(const Command& command);

  /// The client's request has ended, and with it any transaction that BEGIN did not start.
  void end_request();
  /// The client has been sent an error.
  void fail();
  /// Refuses work while the transaction is in the failed state.
  [[nodiscard]] Outcome<void> check_usable() const;

  [[nodiscard]] TransactionStatus status() const { return transaction_.status(); }
  [[nodiscard]] const Settings& settings() const { return transaction_.settings(); }
  [[nodiscard]] std::vector<Failure> take_notices() { return std::exchange(notices_, {}); }
  /// Whether a transaction has ended, or CLOSE ALL has run, since the last call. If so, the caller
  /// drops its cursors.
  [[nodiscard]] bool take_cursors_closed() { return std::exchange(cursors_closed_, false); }

  /// The number by which clients know the session.
  [[nodiscard]] int32_t process_id() const { return process_id_; }

  /// Fails the work under way, and all work until `forget_cancel`. Thread-safe.
  void cancel() { cancel_.raise(); }
  void forget_cancel() { cancel_.clear(); }

 private:
  friend class Cursor;
  Session(Engine& engine, Instance& instance, const Caller& caller, const Settings& settings);

  [[nodiscard]] static int32_t next_process_id();
  /// A runner that no cursor is using, with the session's settings.
  [[nodiscard]] Outcome<Runner*> spare_runner();
  [[nodiscard]] Outcome<void> check_columns(PreparedStatement& statement,
                                            const std::vector<Column>& planned);
  [[nodiscard]] Outcome<void> perform(const Command& command);
  [[nodiscard]] Outcome<void> change_streams(const Command& command);
  [[nodiscard]] Outcome<void> assign(const std::vector<Assignment>& assignments);
  [[nodiscard]] Outcome<void> begin(const Command& command);
  [[nodiscard]] Outcome<void> end(const Command& command);
  void notify(Condition condition, std::string message);

  Engine& engine_;
  Instance& instance_;
  const Caller caller_;
  const int32_t process_id_ = next_process_id();
  const Settings defaults_;
  Transaction transaction_;
  CancelSignal cancel_;
  std::unique_ptr<Runner> spare_runner_;
  std::map<std::string, StatementHandle> prepared_;
  std::vector<Failure> notices_;
  bool cursors_closed_ = false;
};

}  // namespace weir::sql
