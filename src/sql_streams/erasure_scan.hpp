#pragma once

#include <duckdb/function/table_function.hpp>

#include "sql_streams/stream_table.hpp"

/// The stored records of a stream, in the forms in which a DELETE tests them.
namespace weir::sql_streams {

/// Takes a schema, which is empty for the search path, a table, and one of the names below. Gives
/// the table's columns and its system columns.
constexpr const char* erasure_scan_name = "weir_erasure_scan";

/// Every record that is a row of the table, or would be if no other hid it.
constexpr const char* stored_rows = "rows";
/// The records that remove a key, with the columns that the key itself gives.
constexpr const char* stored_removals = "removals";
/// The rows that a change feed's events replace or remove.
constexpr const char* stored_befores = "befores";

[[nodiscard]] duckdb::TableFunction erasure_scan_function();

/// Whether a record with a key can replace or remove an earlier one.
[[nodiscard]] bool has_versions(const streams::Stream& stream);

/// The table that the scan reads for these names. Call in a transaction. Throws if there is none.
[[nodiscard]] StreamTable& find_erased_table(duckdb::ClientContext& context,
                                             const std::string& schema, const std::string& table);

}  // namespace weir::sql_streams
