#pragma once

#include <string_view>

#include "dialect/tree_walker.hpp"

/// PostgreSQL's functions that give rows, such as `jsonb_each`, as `unnest` of those that give
/// lists. Both do nothing to anything else.
namespace weir::sql {

/// `slot` is a function call.
void adapt_set_function(ExpressionSlot& slot);
/// `source` is the text that was parsed.
void adapt_set_function(TableSlot& table, std::string_view source);

/// Makes rows of a `generate_series` that is a whole column of `query`, but for casts. Within any
/// other expression it stays DuckDB's list.
void unnest_series(duckdb::QueryNode& query);

}  // namespace weir::sql
