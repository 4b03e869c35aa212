#pragma once

namespace duckdb {
class ClientContext;
class SQLStatement;
}  // namespace duckdb

namespace weir::sql_streams {

/// Where a query is nothing but `SELECT f(...)` of a user's function that returns a set, moves the
/// call into FROM. Call it before `sql::adapt`.
void move_set_calls(duckdb::ClientContext& context, duckdb::SQLStatement& statement);

}  // namespace weir::sql_streams
