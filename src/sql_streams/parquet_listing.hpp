#pragma once

#include "sql_streams/system_tables.hpp"

namespace weir::sql_streams {

/// Adds `weir_parquet`. `services` must outlive the instance.
void install_parquet_listing(duckdb::DatabaseInstance& instance, const sql::Services& services);

}  // namespace weir::sql_streams
