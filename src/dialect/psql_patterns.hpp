#pragma once

namespace duckdb {
class DatabaseInstance;
}

namespace weir::sql {

/// Beside each of psql's patterns, such as `relname ~ '^(orders.*)$'`, puts the comparisons that it
/// implies. Unlike the pattern, they reach the catalog's listings and spare them most streams.
void install_psql_patterns(duckdb::DatabaseInstance& database);

}  // namespace weir::sql
