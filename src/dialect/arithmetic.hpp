#pragma once

namespace duckdb {
class DatabaseInstance;
}

/// PostgreSQL's arithmetic, put into an instance's function catalog.
namespace weir::sql {

/// What the parse tree calls in place of `/`. DuckDB's own macros keep its float division.
constexpr const char* divide_function = "divide";
/// What the parse tree calls in place of a cast to NUMERIC without a precision.
constexpr const char* bare_numeric_function = "numeric";

/// Division, remainders, decimal sums and products, float overflow and the bare NUMERIC.
void install_arithmetic(duckdb::DatabaseInstance& database);

/// `avg` of integers and decimals is exact, and `sum` of small integers is a bigint.
void install_aggregates(duckdb::DatabaseInstance& database);

/// Where UNION, CASE or the like needs one type for decimals that together have over 38 digits,
/// DuckDB drops places. This makes it an error if a value would change.
void install_rounding_guard(duckdb::DatabaseInstance& database);

}  // namespace weir::sql
