#pragma once

#include <duckdb/function/table_function.hpp>

#include "sql_streams/stream_table.hpp"

namespace weir::sql_streams {

constexpr const char* scan_function_name = "stream_scan";

/// Reads a stream's slices in parallel, and keeps their order: by partition, then by offset.
duckdb::TableFunction scan_function();

/// The bind data for `scan_function`. It keeps the table's statement alive.
duckdb::unique_ptr<duckdb::FunctionData> plan_scan(StreamTable& table);

}  // namespace weir::sql_streams
