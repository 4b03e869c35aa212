#pragma once

#include <duckdb/planner/logical_operator.hpp>

namespace weir::sql {

/// Where `EXISTS` gives a value, and does not just filter rows, DuckDB's optimizer takes a `<>`
/// with the outer row for `IS DISTINCT FROM`. Call this before it, to hide those from it.
void guard_marked_inequalities(duckdb::LogicalOperator& plan);

}  // namespace weir::sql
