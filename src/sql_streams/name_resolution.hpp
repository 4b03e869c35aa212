#pragma once

namespace duckdb {
class ClientContext;
class SQLStatement;
}  // namespace duckdb

namespace weir::sql_streams {

/// See `StreamDatabase::resolve_names`.
void respell_names(duckdb::ClientContext& context, duckdb::SQLStatement& statement);

}  // namespace weir::sql_streams
