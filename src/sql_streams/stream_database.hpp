#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sql_streams/services.hpp"
#include "streams/streams.hpp"

namespace duckdb {
class ClientContext;
class DatabaseInstance;
class SQLStatement;
}  // namespace duckdb

namespace weir::ingest {
class Staging;
}

namespace weir::sql_streams {
class Summaries;
class TableAccess;
}  // namespace weir::sql_streams

namespace weir::sql {

class Settings;

/// The name under which streams appear, and the schema of those whose name has no dot.
constexpr const char* database_name = "weir";
constexpr const char* default_schema = "public";

/// Presents streams to DuckDB as a read-only database. Thread-safe. It outlives every DuckDB
/// instance that it is attached to, and is cheap to make.
class StreamDatabase {
 public:
  explicit StreamDatabase(Services services);
  ~StreamDatabase();

  /// Ends background work and waits for it. Call before `Streams::close`.
  void stop();

  [[nodiscard]] sql_streams::Summaries& summaries();

  /// Discards what has been inferred of the stream, or of all the caller's if it is null, so that
  /// keys which only removed records had are gone from memory and from tier 2. Blocks.
  [[nodiscard]] Status forget_removed(const Caller& caller, const streams::StreamHandle& stream);

  /// Adds the database, `history` and the system tables to `instance`, whose configuration must not
  /// be locked yet.
  void attach(duckdb::DatabaseInstance& instance, TenantId tenant);

  /// Gives the later statements on `context` a session's settings. Throws if the time zone does not
  /// exist, and otherwise says whether it is UTC.
  static bool apply(duckdb::ClientContext& context, const Settings& settings, int32_t process_id);
  /// Replaces just the search path.
  static void set_search_path(duckdb::ClientContext& context,
                              const std::vector<std::string>& schemas);

  /// Call before binding a statement and before running it. Until the next call on `context`,
  /// every stream is bound and read at one cut, which holds all that was acknowledged before this
  /// call. A plan over streams that was bound earlier is bound again when it runs.
  ///
  /// The statement also reads the batches that `staged` has now, which must stay until it ends.
  /// With `access` it can use tables and routines, and takes its cut from there.
  void begin_statement(duckdb::ClientContext& context, const Caller& caller,
                       const ingest::Staging* staged = nullptr,
                       std::shared_ptr<sql_streams::TableAccess> access = nullptr);

  /// Call between `begin_statement` and binding. DuckDB ignores case and has databases of its own,
  /// so this respells names that it would otherwise take for another column or database.
  void resolve_names(duckdb::ClientContext& context, duckdb::SQLStatement& statement);

  /// Call once the statement's plan and result are gone, as its cut holds compaction back. Returns
  /// what its scans have to tell the user, such as a count of undecodable records.
  std::vector<std::string> end_statement(duckdb::ClientContext& context);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::sql
