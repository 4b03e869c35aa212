#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <memory>
#include <string>

#include "dialect/failure.hpp"

namespace weir::ddl {
class Statement;
}
namespace weir::reactions {
class Processor;
}
namespace weir::sql_streams {
class TableAccess;
}
namespace weir::tables {
struct Definitions;
}

namespace weir::views {
struct Moment;
}

namespace weir::sql {

class Instance;
class Workspace;

/// The part of a session's transaction that is about tables.
///
/// A statement that writes, and is a transaction by itself, runs serially and never conflicts. Any
/// other transaction *joins* when it first touches a table: from then on it reads one snapshot and
/// one cut, and its commit checks that what it read still holds.
///
/// Its calls belong to the session's thread, though a query's threads may use it meanwhile.
class TableTransaction {
 public:
  /// What a statement on the row executor may do.
  enum class Manner { reads_by_key, reads, writes, writes_from_streams, defines };
  /// Failures are raised.
  using Work = absl::FunctionRef<void(reactions::Processor&)>;

  TableTransaction(Workspace& workspace, Instance& instance);
  ~TableTransaction();

  [[nodiscard]] bool has_joined() const;
  /// Those that the next statement would see. Never null.
  [[nodiscard]] std::shared_ptr<const tables::Definitions> definitions() const;

  /// For one statement in DuckDB. Null if the server has no tables. One that `is_binding` does not
  /// count as a read. It sets `uses_tables`, which outlives it, when it does.
  [[nodiscard]] std::shared_ptr<sql_streams::TableAccess> access(bool is_binding,
                                                                 std::atomic<bool>& uses_tables);

  /// What the next statement reads at, unless it has joined. Null for the present.
  void read_at(std::shared_ptr<const views::Moment> moment);

  /// For work that only compiles. A failure's position refers to `text`.
  [[nodiscard]] Outcome<void> bind(std::string_view text, Work work);
  /// If the statement is a transaction by itself and writes, `work` may be run several times, and
  /// is durable on return.
  [[nodiscard]] Outcome<void> run(Manner manner, std::string_view text, Work work);
  /// Gives the statement's tag. With `at_once` it commits, unless the transaction has joined.
  [[nodiscard]] Outcome<std::string> define(const ddl::Statement& statement, bool at_once = false);

  /// Joins with all lanes, so that nothing can conflict, and everybody waits until it ends.
  [[nodiscard]] Outcome<void> join_in_turn();

  /// Moves the events that have been emitted to the transaction's batches.
  [[nodiscard]] Outcome<void> stage_events();
  /// A point to come back to. Null stands for the beginning.
  struct Mark;
  [[nodiscard]] std::shared_ptr<const Mark> mark();
  void undo(const Mark* mark);

  /// Returns once its changes are durable. If it has any, they take the batches with them.
  [[nodiscard]] Outcome<void> commit();
  /// Rolls back what has not been committed.
  void end();
  /// Those that `currval` and `lastval` give.
  void forget_sequence_values();

  /// For the files that implement it.
  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace weir::sql
