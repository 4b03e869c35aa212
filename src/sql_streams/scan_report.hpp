#pragma once

#include <duckdb/common/unique_ptr.hpp>

namespace duckdb {
class LogicalOperator;
}

namespace weir::sql_streams {

/// If an optimised plan is an EXPLAIN ANALYZE, makes it show what each scan has read and skipped.
void report_scans(duckdb::unique_ptr<duckdb::LogicalOperator>& plan);

}  // namespace weir::sql_streams
