#pragma once

#include <string_view>

namespace duckdb {
class DatabaseInstance;
}

namespace weir::sql {

/// What the parse tree calls in place of `format`, unless the pattern is plainly DuckDB's.
constexpr const char* format_function = "weir_format";

/// Gives any value's text as PostgreSQL prints it.
constexpr const char* print_function = "weir_print";

/// Whether a pattern for `format` is PostgreSQL's, with `%s`, and not DuckDB's, with `{}`.
[[nodiscard]] bool is_percent_pattern(std::string_view pattern);

/// Adds PostgreSQL's functions of text that DuckDB lacks, or has in another form.
void install_text_functions(duckdb::DatabaseInstance& database);

}  // namespace weir::sql
