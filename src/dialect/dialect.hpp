#pragma once

#include <string_view>

namespace duckdb {
class QueryNode;
class SQLStatement;
class TableRef;
}  // namespace duckdb

/// Gives DuckDB's parse tree PostgreSQL's meaning. `source` is the text that was parsed. These
/// functions raise what they refuse.
namespace weir::sql {

/// Checks the whole tree against the sandbox, and rewrites operators, casts and column names.
void adapt(duckdb::SQLStatement& statement, std::string_view source);

/// Names the unaliased columns of `query` as PostgreSQL would.
void name_columns(duckdb::QueryNode& query, std::string_view source);

/// In `LATERAL (SELECT x::int AS x)`, DuckDB takes the outer `x` for the alias. This moves such
/// aliases of a subquery to its list of column names.
void lift_self_aliases(duckdb::TableRef& subquery);

/// Makes binding give each parameter of an arithmetic operator the type of the other operand, and
/// that of ANY its array, where DuckDB would leave it open. The statement is then good for nothing
/// else.
void tie_parameters_to_operands(duckdb::SQLStatement& statement);

}  // namespace weir::sql
