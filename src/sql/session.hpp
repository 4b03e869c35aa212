#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/named_cursors.hpp"
#include "sql/recent_statements.hpp"

namespace weir::sql {

class CopySource;

/// One client's settings, transaction, cursors and prepared statements. Its calls block, and belong
/// to one thread, except `cancel`. Destroying it rolls its transaction back.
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

  /// Fixes `statement.columns`, if it gives rows, without running it.
  [[nodiscard]] Outcome<void> describe(PreparedStatement& statement);

  /// Says whether the statement that is about to be started or fetched from is the last of its
  /// request. One that is a transaction by itself never fails for a conflict.
  void expect_end(bool is_last) { workspace_.expect_end(is_last); }
  /// Starts any statement but COPY, with one argument for each of its parameter types. A query
  /// takes its cut now, and any other statement does nothing before it is fetched from.
  [[nodiscard]] Outcome<std::unique_ptr<Cursor>> start(const StatementHandle& statement,
                                                       std::vector<Argument> arguments);
  /// The client asks more of a statement that was started earlier, which gets its time afresh.
  void resume(const PreparedStatement& statement);
  /// Starts the query of a COPY TO.
  [[nodiscard]] Outcome<std::unique_ptr<Cursor>> copy_out(const StatementHandle& copy);
  /// Runs a COPY FROM, and returns the number of rows.
  [[nodiscard]] Outcome<size_t> copy_in(const StatementHandle& copy, CopySource& source);
  [[nodiscard]] NamedCursors& cursors() { return cursors_; }

  /// The client's request has ended, which commits any transaction that BEGIN did not start. The
  /// client must be told of a failure.
  [[nodiscard]] Outcome<void> end_request();
  /// The client has been sent an error.
  void fail();
  /// Refuses work while the transaction is in the failed state.
  [[nodiscard]] Outcome<void> check_usable() const { return workspace_.check_usable(); }

  [[nodiscard]] TransactionStatus status() const { return workspace_.status(); }
  [[nodiscard]] const Settings& settings() const { return workspace_.settings(); }
  [[nodiscard]] std::vector<Failure> take_notices() { return workspace_.take_notices(); }
  /// Whether a transaction has ended, or CLOSE ALL has run, since the last call. If so, the caller
  /// drops its cursors.
  [[nodiscard]] bool take_cursors_closed() { return std::exchange(cursors_closed_, false); }

  /// The number by which clients know the session.
  [[nodiscard]] int32_t process_id() { return workspace_.activity().process_id(); }

  /// Fails the work under way, and all work until `forget_cancel`. Thread-safe.
  void cancel() { workspace_.cancel().raise(); }
  void forget_cancel() { workspace_.cancel().clear(); }
  /// Fails once the statement has been cancelled or is out of time.
  [[nodiscard]] Outcome<void> check_cancel() { return workspace_.cancel().check(); }

 private:
  using Started = Outcome<std::unique_ptr<Cursor>>;

  Session(Engine& engine, Instance& instance, const Caller& caller, const Settings& settings);

  [[nodiscard]] Outcome<std::vector<StatementHandle>> read(std::string_view text);
  [[nodiscard]] Outcome<StatementHandle> read_one(std::string_view text,
                                                  std::vector<std::optional<Type>> declared);
  [[nodiscard]] Outcome<void> infer_parameters(PreparedStatement& statement,
                                               std::vector<std::optional<Type>> declared);
  [[nodiscard]] Started start_query(const StatementHandle& statement,
                                    std::vector<Argument> arguments);
  [[nodiscard]] Started start_change(const StatementHandle& statement,
                                     std::vector<Argument> arguments);
  [[nodiscard]] Started start_insert(const StatementHandle& insert,
                                     std::vector<Argument> arguments);
  /// Does `work` at the first fetch.
  [[nodiscard]] Started start_action(std::string_view tag,
                                     std::move_only_function<Outcome<void>()> work);

  // These are in session_execute.cpp.
  [[nodiscard]] Outcome<void> run_prepare(const Prepare& statement);
  [[nodiscard]] Started start_execute(const Execute& execute);

  // These are in session_commands.cpp.
  [[nodiscard]] Outcome<Completion> run(const Command& command);
  [[nodiscard]] Outcome<void> perform(const Command& command);
  [[nodiscard]] Outcome<void> change_streams(const Command& command);
  [[nodiscard]] Outcome<void> assign(const std::vector<Assignment>& assignments);
  [[nodiscard]] Outcome<void> begin(const Command& command);
  [[nodiscard]] Outcome<void> end(const Command& command);
  [[nodiscard]] Outcome<void> commit();
  void rollback();

  const Settings defaults_;
  Workspace workspace_;
  NamedCursors cursors_{workspace_};
  std::map<std::string, StatementHandle> prepared_;
  RecentStatements recent_{workspace_, std::bind_front(&Session::read_one, this)};
  bool cursors_closed_ = false;
};

}  // namespace weir::sql
