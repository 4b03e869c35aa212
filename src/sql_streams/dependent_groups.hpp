#pragma once

#include <duckdb/main/client_context.hpp>

namespace weir::sql_streams {

/// A query that groups by a table's primary key may name the table's other columns. This adds those
/// to its GROUP BY, which changes no group.
void group_by_dependent_columns(duckdb::ClientContext& context, duckdb::SQLStatement& statement);

}  // namespace weir::sql_streams
