#pragma once

#include <string>
#include <string_view>

namespace duckdb {
class QueryNode;
class SQLStatement;
}  // namespace duckdb

/// Gives DuckDB's parse tree PostgreSQL's meaning. `source` is the text that was parsed. These
/// functions raise what they refuse.
namespace weir::sql {

/// Checks the whole tree against the sandbox, and rewrites operators, casts and column names.
void adapt(duckdb::SQLStatement& statement, std::string_view source);

/// Names the unaliased columns of `query` as PostgreSQL would.
void name_columns(duckdb::QueryNode& query, std::string_view source);

/// Makes binding give each parameter of an arithmetic operator the type of the other operand, where
/// DuckDB would leave it open. The statement is then good for nothing else.
void tie_parameters_to_operands(duckdb::SQLStatement& statement);

/// Respells a date or timestamp before the common era as DuckDB reads it.
[[nodiscard]] std::string with_duckdb_era(std::string date);

}  // namespace weir::sql
