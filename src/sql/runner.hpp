#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "dialect/query.hpp"
#include "dialect/settings.hpp"
#include "dialect/values.hpp"

namespace duckdb {
class ClientContext;
class DataChunk;
class Value;
}  // namespace duckdb

namespace weir::ingest {
class Staging;
}

namespace weir::sql {

class Instance;
struct Relation;
class TableTransaction;

/// Carries a request to cancel from any thread to whichever of a session's runners is at work.
class CancelSignal {
 public:
  enum class Cause { request, timeout };

  /// Stays raised until `clear`, so that work which is about to begin is cancelled too.
  void raise(Cause cause = Cause::request);
  void clear();
  /// Clears it if a timeout raised it.
  void forget_timeout();
  /// Names the connection that is at work, or none. Interrupts it if the signal is raised.
  void direct_at(duckdb::ClientContext* context);
  [[nodiscard]] Outcome<void> check();

 private:
  std::mutex mutex_;
  std::optional<Cause> cause_;
  duckdb::ClientContext* working_ = nullptr;
};

/// One connection to DuckDB, which binds and runs one query at a time. Not thread-safe.
class Runner {
 public:
  Runner(Instance& instance, const Caller& caller, CancelSignal& cancel, TableTransaction& tables);
  ~Runner();

  [[nodiscard]] Outcome<void> apply(const Settings& settings, int32_t process_id);
  /// From here on `now()` is `start_time`, in microseconds since 1970, and a statement also reads
  /// the batches that `staged`, if not null, has as it begins.
  void join_transaction(int64_t start_time, const ingest::Staging* staged);
  /// Until `finish`, the table in the FROM clause of each query is `source`, if that is not null.
  void substitute(std::shared_ptr<Relation> source);

  /// Runs `work` as a statement of its own, for which it may bind, cast and evaluate.
  [[nodiscard]] Outcome<void> within(
      const std::function<Outcome<void>(duckdb::ClientContext&)>& work);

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
  [[nodiscard]] Outcome<const Rows*> fetch(std::span<const Column> columns,
                                           size_t max_rows = SIZE_MAX);
  /// The same as DuckDB has them.
  [[nodiscard]] Outcome<duckdb::DataChunk*> fetch_chunk();
  /// Runs `work` in the statement of the query that was started, where a cancel can reach it.
  [[nodiscard]] Outcome<void> alongside(const std::function<void(duckdb::ClientContext&)>& work);
  /// Runs the query to its end and keeps the rest of its rows, which may spill, for fetching.
  [[nodiscard]] Outcome<void> hold_rest();
  /// Whether a query is under way that reads tables or calls routines.
  [[nodiscard]] bool is_using_tables() const;
  /// Lets go of the cut. Fetching then fails, unless the rest has been held.
  void stop_reading();
  /// Those of the query that was finished last.
  [[nodiscard]] std::vector<std::string> take_notices();
  /// Abandons the rest of the result, and lets go of the cut.
  void finish();

  /// Runs a query, and appends the values of its first row, if any.
  [[nodiscard]] Outcome<void> evaluate(const Query& query, std::vector<duckdb::Value>& row,
                                       std::span<const Type> types = {},
                                       std::span<const Argument> arguments = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::sql
