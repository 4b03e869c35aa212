#pragma once

#include <absl/container/flat_hash_map.h>

#include <duckdb/main/client_context.hpp>
#include <duckdb/main/connection.hpp>

#include "row_plans/machine.hpp"
#include "row_plans/memory.hpp"

namespace weir::sql_streams {
class Statement;
}

namespace weir::row_plans {

/// A connection to DuckDB, set up as a session's is.
class Connection {
 public:
  explicit Connection(duckdb::DatabaseInstance& instance);

  [[nodiscard]] duckdb::ClientContext& context() const { return *connection_.context; }
  /// Both are cheap if nothing changes. Settings bring their own search path.
  void apply(const sql::Settings& settings, int32_t process_id);
  void set_search_path(const std::vector<std::string>& schemas);
  [[nodiscard]] const std::vector<std::string>& search_path() const { return search_path_; }

 private:
  duckdb::Connection connection_;
  std::optional<sql::Settings> settings_;
  int32_t process_id_ = 0;
  std::vector<std::string> search_path_;
};

struct Machine::State {
  explicit State(const Services& given);

  const Services services;
  Allowance allowance;
  sql::Settings settings;
  int32_t process_id = 0;
  std::string time_zone = settings.time_zone();
  std::vector<std::string> search_path = settings.search_path();

  Connection binding{services.instance};
  /// For queries that run in DuckDB, which may call routines that run others.
  std::vector<std::unique_ptr<Connection>> spare_connections;

  uint64_t generation = 1;
  tables::DefinitionsHandle definitions;
  uint64_t catalog_version = 0;
  uint64_t registry_changes = 0;
  absl::flat_hash_map<uint64_t, streams::StreamHandle> followed;
  bool follows_views = false;
  /// Something that was compiled has been found to be out of date.
  bool is_stale = false;
};

/// While it lives, the machine's context looks names up as one statement in this scope does.
class CatalogUse {
 public:
  CatalogUse(Machine& machine, const Scope& scope);
  ~CatalogUse();
  CatalogUse(const CatalogUse&) = delete;
  CatalogUse& operator=(const CatalogUse&) = delete;

  /// Those whose columns have been asked for.
  [[nodiscard]] const std::vector<StreamId>& streams() const { return *streams_; }

 private:
  Connection& connection_;
  std::shared_ptr<sql_streams::Statement> outer_statement_;
  std::vector<std::string> outer_path_;
  const std::vector<StreamId>* streams_ = nullptr;
};

}  // namespace weir::row_plans
