#pragma once

#include <string_view>

#include "dialect/tree_walker.hpp"

namespace weir::sql {

/// Gives PostgreSQL's meaning to the function call in `slot`, where DuckDB has another or another
/// name. `source` is the text that was parsed. Raises what it refuses.
void adapt_call(ExpressionSlot& slot, std::string_view source);

/// What the parse tree calls in place of this operator, as respelt for the parser. Empty if it
/// stays.
[[nodiscard]] std::string_view function_of_operator(std::string_view name);

}  // namespace weir::sql
