#pragma once

#include <functional>
#include <memory>
#include <span>

#include "rows/datum.hpp"
#include "streams/streams.hpp"

namespace weir::state {
class Draft;
}
namespace weir::tables {
struct Definitions;
struct Routine;
class Transaction;
}  // namespace weir::tables

namespace weir::sql_streams {

/// How a statement in DuckDB reaches tables, routines and its cut. Its owner decides at which
/// moment all that is read. Thread-safe. Failures are raised.
class TableAccess {
 public:
  virtual ~TableAccess() = default;

  /// The same for the whole statement, and cheap.
  [[nodiscard]] virtual const tables::Definitions& definitions() = 0;
  /// Call it as a table, a routine or a function of sequences is bound for the statement to use.
  virtual void join() {}
  /// Whether the plan is for one run, now, so that binding may call functions that do not write.
  [[nodiscard]] virtual bool may_fold_calls() const { return false; }
  /// Whether the statement should wait for triggers, which it must not while it holds a lane.
  [[nodiscard]] virtual bool awaits_triggers() { return false; }
  [[nodiscard]] virtual streams::Cut cut_for(StreamId stream) = 0;
  /// What a reader of the stream should know, if a query fills it.
  [[nodiscard]] virtual std::vector<std::string> notices_on(StreamId /*stream*/) { return {}; }
  /// Call it as a scan starts to run, and not to bind one. `read` may read the draft, but not keep
  /// the thread for long: no routine runs meanwhile. Its cursors stay valid between calls.
  virtual void with_draft(const std::function<void(state::Draft&)>& read) = 0;

  /// Calls a user's function, one call at a time. `take` gets each row that it gives.
  virtual void call(const std::shared_ptr<const tables::Routine>& routine, rows::RowView arguments,
                    const std::function<void(rows::RowView)>& take) = 0;
  /// For the functions of sequences, one call at a time.
  virtual void with_transaction(const std::function<void(tables::Transaction&)>& work) = 0;
};

}  // namespace weir::sql_streams
