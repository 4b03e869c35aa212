#pragma once

#include <cstddef>

namespace duckdb {
class ClientContext;
class DatabaseInstance;
class Vector;
}  // namespace duckdb

namespace weir::sql {

/// Replaces the casts that DuckDB lacks, or in which it would change a value: those from text,
/// which follow PostgreSQL's input rules, bytea to JSON, and timestamptz to time.
void install_casts(duckdb::DatabaseInstance& database);

/// Reads `texts` as values of `result`'s type, in the form in which clients are sent them: so a
/// struct, a map or a list of nested values is JSON. Raises the first failure.
void cast_text(duckdb::ClientContext& context, duckdb::Vector& texts, duckdb::Vector& result,
               size_t count);

}  // namespace weir::sql
