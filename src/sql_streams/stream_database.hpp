#pragma once

#include <memory>
#include <string>
#include <vector>

#include "streams/streams.hpp"

namespace duckdb {
class ClientContext;
class DatabaseInstance;
class SQLStatement;
}  // namespace duckdb

namespace weir::sql {

/// The name under which streams appear, and the schema of those whose name has no dot.
constexpr const char* database_name = "weir";
constexpr const char* default_schema = "public";

/// Presents streams to DuckDB as a read-only database. Thread-safe. It outlives every DuckDB
/// instance that it is attached to, and is cheap to make.
class StreamDatabase {
 public:
  explicit StreamDatabase(streams::Streams& streams);
  ~StreamDatabase();

  /// Ends background work and waits for it. Call before `Streams::close`.
  void stop();

  /// Adds the database to `instance`, whose configuration must not be locked yet.
  void attach(duckdb::DatabaseInstance& instance, TenantId tenant);

  /// Call before binding a statement and before running it. Until the next call on `context`,
  /// every stream is bound and read at one cut, which holds all that was acknowledged before this
  /// call. A plan over streams that was bound earlier is bound again when it runs.
  void begin_statement(duckdb::ClientContext& context, const Caller& caller);

  /// Call between `begin_statement` and binding. DuckDB ignores case and has databases of its own,
  /// so this respells names that it would otherwise take for another column or database.
  void resolve_names(duckdb::ClientContext& context, duckdb::SQLStatement& statement);

  /// What the statement's scans have to tell the user, such as a count of undecodable records.
  [[nodiscard]] std::vector<std::string> take_notices(duckdb::ClientContext& context);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::sql
