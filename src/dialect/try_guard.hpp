#pragma once

namespace duckdb {
class DatabaseInstance;
}

namespace weir::sql {

/// Where only some rows reach a TRY, as in a CASE or after another filter, DuckDB 1.5.1 gives them
/// the results of other rows, or memory that was never written. This puts each TRY inside a
/// function, which gets just its own rows. Call it after all else that amends bound expressions,
/// since nothing sees into that function.
void install_try_guard(duckdb::DatabaseInstance& database);

}  // namespace weir::sql
