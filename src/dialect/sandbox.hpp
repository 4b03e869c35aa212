#pragma once

#include <string_view>

#include "dialect/failure.hpp"

namespace duckdb {
class DatabaseInstance;
}

/// Keeps SQL away from the server's files, environment and network, and from other sessions.
namespace weir::sql {

/// Refuses any table function but those known to be harmless.
[[nodiscard]] Outcome<void> check_table_function(std::string_view name);

/// Whether the name is of one of DuckDB's families, and so refused on sight. Any other may be that
/// of a user's function, and is checked when it is bound.
[[nodiscard]] bool is_reserved_table_function(std::string_view name);

/// Disarms the other functions in the catalog itself, which also stops the macros and views that
/// call them, and bounds functions that build large values outside DuckDB's memory limit.
void install_sandbox(duckdb::DatabaseInstance& database);

}  // namespace weir::sql
