#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "sql/query.hpp"
#include "sql/settings.hpp"
#include "sql/values.hpp"

namespace duckdb {
class ClientContext;
class Value;
}  // namespace duckdb

namespace weir::sql {

class Instance;

/// Carries a request to cancel from any thread to whichever of a session's runners is at work.
class CancelSignal {
 public:
  /// Stays raised until `clear`, so that work which is about to begin is cancelled too.
  void raise();
  void clear();
  /// Names the connection that is at work, or none. Interrupts it if the signal is raised.
  void direct_at(duckdb::ClientContext* context);
  [[nodiscard]] Outcome<void> check();

 private:
  std::mutex mutex_;
  bool is_raised_ = false;
  duckdb::ClientContext* working_ = nullptr;
};

/// One connection to DuckDB, which binds and runs one query at a time. Not thread-safe.
class Runner {
 public:
  Runner(Instance& instance, const Caller& caller, CancelSignal& cancel);
  ~Runner();

  [[nodiscard]] Outcome<void> apply(const Settings& settings, int32_t process_id);

  /// Fills in the types that the client left open. One that the query does not settle is text.
  [[nodiscard]] Outcome<std::vector<Type>> infer_parameters(const Query& query,
                                                            std::vector<std::optional<Type>> types);
  /// Binds the query and runs nothing.
  [[nodiscard]] Outcome<std::vector<Column>> describe(const Query& query,
                                                      std::span<const Type> types);

  /// Plans the query at a new cut. It must stay alive until `finish`.
  [[nodiscard]] Outcome<std::vector<Column>> start(const Query& query, std::span<const Type> types,
                                                   std::span<const Argument> arguments);
  /// The next rows, converted to `columns` and valid until the next call. Null after the last.
  [[nodiscard]] Outcome<const Rows*> fetch(std::span<const Column> columns);
  /// Those of the query that was finished last.
  [[nodiscard]] std::vector<std::string> take_notices();
  /// Abandons the rest of the result, and lets go of the cut.
  void finish();

  /// Runs a query that has no parameters, and appends the values of its first row, if any.
  [[nodiscard]] Outcome<void> evaluate(const Query& query, std::vector<duckdb::Value>& row);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::sql
