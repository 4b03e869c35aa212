#pragma once

#include <duckdb/function/table_function.hpp>

#include "sql_streams/scan_plan.hpp"

namespace weir::sql_streams {

/// Reads a stream's slices in parallel, and keeps their order: by partition, then by offset, and
/// then the staged ones. Its bind data is a `ScanPlan`.
duckdb::TableFunction scan_function();

/// Null unless the step scans a stream.
[[nodiscard]] ScanPlan* scan_plan_of(const duckdb::LogicalOperator& step);

}  // namespace weir::sql_streams
