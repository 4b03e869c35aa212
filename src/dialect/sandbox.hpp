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

/// Disarms the other functions in the catalog itself, which also stops the macros and views that
/// call them, and bounds functions that build large values outside DuckDB's memory limit.
void install_sandbox(duckdb::DatabaseInstance& database);

}  // namespace weir::sql
