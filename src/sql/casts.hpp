#pragma once

namespace duckdb {
class DatabaseInstance;
}

namespace weir::sql {

/// Replaces the casts that DuckDB lacks, or in which it would change a value: text to bytea and to
/// integers, bytea to JSON, and timestamptz to time.
void install_casts(duckdb::DatabaseInstance& database);

}  // namespace weir::sql
