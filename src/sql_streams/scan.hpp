#pragma once

#include <duckdb/function/table_function.hpp>

#include "sql_streams/scan_plan.hpp"

namespace weir::sql_streams {

/// Reads a stream's row groups and raw batches in parallel, and keeps their order: by partition,
/// then by offset, and then the staged ones. Its bind data is a `ScanPlan`.
duckdb::TableFunction scan_function();

/// Has DuckDB leave filters to a scan of the table if that has Parquet, which they let it skip.
/// Raw batches gain nothing by them.
void take_filters(duckdb::TableFunction& scan, const StreamTable& table);

/// Null unless the step scans a stream.
[[nodiscard]] ScanPlan* scan_plan_of(const duckdb::LogicalOperator& step);

}  // namespace weir::sql_streams
