#pragma once

namespace duckdb {
class DatabaseInstance;
}

namespace weir::sql {

/// Takes the array of `x = ANY(array)`, and gives `[NULL]` for NULL, so that the answer is NULL.
constexpr const char* compared_array_function = "weir_compared_array";

/// Adds what the parse tree calls in place of the operators and functions whose meaning depends on
/// the types of their arguments, such as `||`, and PostgreSQL's functions of arrays and numbers.
void install_operators(duckdb::DatabaseInstance& database);

}  // namespace weir::sql
