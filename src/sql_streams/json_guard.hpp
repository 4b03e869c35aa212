#pragma once

namespace duckdb {
class LogicalOperator;
}

namespace weir::sql_streams {

/// DuckDB compares JSON values as text, so that 9 comes after 10 and 1 differs from 1.0. In a plan
/// that reads a stream, this refuses that unless the query has cast the value.
void refuse_json_as_text(duckdb::LogicalOperator& plan);

}  // namespace weir::sql_streams
