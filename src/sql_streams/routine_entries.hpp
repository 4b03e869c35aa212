#pragma once

#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>

#include "tables/definitions.hpp"

namespace weir::sql_streams {

/// The scalar function that calls whichever of `candidates` fits, or else `builtin`, which may be
/// null. A built-in function that is no plain scalar one cannot share its name.
[[nodiscard]] std::unique_ptr<duckdb::CatalogEntry> make_routine_entry(
    duckdb::SchemaCatalogEntry& parent, const std::string& name,
    std::vector<tables::RoutineHandle> candidates, duckdb::CatalogEntry* builtin);

/// Adds what calls users' functions in FROM.
void install_routine_rows(duckdb::DatabaseInstance& instance);
/// Adds the functions of sequences, in place of DuckDB's.
void install_transaction_functions(duckdb::DatabaseInstance& instance);

}  // namespace weir::sql_streams
