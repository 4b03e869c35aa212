#pragma once

#include <duckdb/parser/statement/select_statement.hpp>
#include <optional>

#include "dialect/lexer.hpp"
#include "dialect/tree_walker.hpp"

namespace duckdb {
class DatabaseInstance;
}

/// PostgreSQL's catalog, by which clients list and describe streams and views.
namespace weir::sql {

/// Adds the catalog's functions, and the casts of its types.
void install_catalog_functions(duckdb::DatabaseInstance& database);
/// Adds `weir_catalog`, the table function behind the catalog's tables.
void install_catalog_source(duckdb::DatabaseInstance& database);

/// The type of this name if it is one of the catalog's, such as `oid` or `regclass`.
[[nodiscard]] std::optional<duckdb::LogicalType> catalog_type(const Token& name);

/// One whose values are ids that read and print as names, such as `regclass`.
[[nodiscard]] duckdb::LogicalType named_type(const std::string& name);

/// In quotes if it needs them.
[[nodiscard]] std::string quote_identifier(const std::string& name);

/// The parts keep the case in which they were written.
struct WrittenName {
  std::optional<std::string> schema;
  std::string name;
};
/// Reads text such as `app."Orders"`. Nothing if it is no name.
[[nodiscard]] std::optional<WrittenName> read_relation_name(std::string_view text);

/// Parses one of the server's own queries, and gives it PostgreSQL's meaning.
[[nodiscard]] duckdb::unique_ptr<duckdb::SelectStatement> parse_catalog_query(
    const std::string& text);

/// If `table` names one of the catalog's tables, or calls a function that DuckDB cannot have in
/// FROM, replaces it with a query.
void expand_catalog_table(TableSlot& table);

/// Takes `pg_catalog.` off a function or collation, and resolves casts to the catalog's types.
/// `source` is the text that was parsed.
void adapt_catalog_reference(ExpressionSlot& expression, std::string_view source);

}  // namespace weir::sql
