#pragma once

#include <duckdb/main/client_context.hpp>

namespace weir::sql_streams {

/// DuckDB copies the operand of `CASE x WHEN ...` and of `NULLIF`. This has it evaluated once where
/// that matters: if it is volatile, or if nesting would multiply the copies. Failures are raised.
void evaluate_operands_once(duckdb::ClientContext& context, duckdb::SQLStatement& statement);

}  // namespace weir::sql_streams
