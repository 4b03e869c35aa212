#pragma once

#include <duckdb/planner/logical_operator.hpp>

namespace weir::sql {

/// DuckDB's ASOF join pairs a NULL time with another. This adds an equality that rules that out.
void keep_null_times_unmatched(duckdb::LogicalOperator& plan);

}  // namespace weir::sql
