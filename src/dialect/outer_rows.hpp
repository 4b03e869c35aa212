#pragma once

#include "dialect/system_catalog.hpp"
#include "dialect/tree_walker.hpp"

/// Where an outer join finds no match, the whole row of that side is NULL, as in `count(b)` and
/// `to_jsonb(b)`. DuckDB gives a row of NULLs.
namespace weir::sql {

/// Marks the names in the query's own clauses that may stand for such a row.
void mark_outer_rows(duckdb::QueryNode& query);

void install_outer_rows(const SystemCatalog& catalog);

}  // namespace weir::sql
