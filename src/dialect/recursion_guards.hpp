#pragma once

namespace duckdb {
class DatabaseInstance;
}

namespace weir::sql {

/// Some of DuckDB's functions recurse once for each level of a JSON text or each wildcard of a
/// pattern, so a value could overflow the stack and end the server. This bounds or replaces them.
void install_recursion_guards(duckdb::DatabaseInstance& database);

/// The cast from JSON to VARIANT recurses too, and no client can read the type.
[[noreturn]] void refuse_variant();

}  // namespace weir::sql
