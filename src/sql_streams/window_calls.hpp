#pragma once

namespace duckdb {
class ClientContext;
class SQLStatement;
}  // namespace duckdb

namespace weir::sql_streams {

/// Writes out each `tumble`, `hop` and `session` in FROM as a subquery. In an incremental view's
/// query it also marks what reads the clock.
void expand_time_windows(duckdb::ClientContext& context, duckdb::SQLStatement& statement);

}  // namespace weir::sql_streams
