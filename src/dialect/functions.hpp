#pragma once

#include "dialect/settings.hpp"

namespace duckdb {
class ClientContext;
class DatabaseInstance;
}  // namespace duckdb

namespace weir::sql {

/// What the parse tree calls to turn a SIMILAR TO pattern into a regular expression.
constexpr const char* similar_pattern_function = "similar_to_escape";

/// What it calls to turn the zone of AT TIME ZONE into ICU's name for it.
constexpr const char* zone_name_function = "weir_zone_name";

/// Gives an instance PostgreSQL's functions and operators, but for those of arithmetic and the
/// catalog.
void install_functions(duckdb::DatabaseInstance& database);

/// Sets what `current_setting` and `pg_backend_pid` answer on `context`.
void publish_session(duckdb::ClientContext& context, const Settings& settings, int32_t process_id);
[[nodiscard]] const Settings& published_settings(duckdb::ClientContext& context);

}  // namespace weir::sql
