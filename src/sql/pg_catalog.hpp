#pragma once

#include "sql/tree_walker.hpp"

namespace duckdb {
class DatabaseInstance;
}

/// The part of PostgreSQL's catalog that psql reads to list and describe streams.
namespace weir::sql {

void install_catalog_functions(duckdb::DatabaseInstance& database);

/// If `table` names one of the catalog's tables, replaces it with the query that defines it.
void expand_catalog_table(TableSlot& table);

/// Takes `pg_catalog.` off a function, type or collation, and gives `reg*` casts a meaning.
void adapt_catalog_reference(ExpressionSlot& expression);

}  // namespace weir::sql
