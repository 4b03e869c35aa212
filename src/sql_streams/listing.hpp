#pragma once

namespace duckdb {
class LogicalOperator;
}

namespace weir::sql_streams {

/// Whether an optimised plan uses more than the names of the tables that it lists. If it does not,
/// as with SHOW TABLES, no stream has to be read to run it.
bool lists_columns(duckdb::LogicalOperator& plan);

}  // namespace weir::sql_streams
