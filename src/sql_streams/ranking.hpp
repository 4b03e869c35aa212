#pragma once

namespace duckdb {
class LogicalOperator;
}

namespace weir::sql_streams {

/// In an optimised plan, gives a `Ranking` to each scan of which only the first rows by offset or
/// by timestamp are wanted, or only the least or the greatest of either.
void rank_scans(duckdb::LogicalOperator& plan);

/// In an optimised plan, marks the scans that are `is_unordered`.
void free_scan_order(duckdb::LogicalOperator& plan);

}  // namespace weir::sql_streams
