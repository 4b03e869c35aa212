#pragma once

#include <string_view>

#include "dialect/tree_walker.hpp"

/// DuckDB's binder does not tell a function how it was called, and folds the arguments of one in
/// FROM. So the parse tree is marked with what a user's function needs to know.
namespace weir::sql {

/// Ends the name of a function that was written with a schema.
constexpr char qualified_call_mark = '.';
/// Starts the alias of an argument that was given by name.
constexpr std::string_view named_argument_mark = "=>";
/// Takes the place of a call in FROM, which becomes its filter, where the binder leaves it alone.
constexpr const char* user_rows_function = "weir_routine";

/// For the call of a function that is no operator.
void mark_call(ExpressionSlot& slot);

/// For a call in FROM of anything but one of the built-in functions that clients may use.
void wrap_user_table_call(duckdb::TableRef& table);

}  // namespace weir::sql
