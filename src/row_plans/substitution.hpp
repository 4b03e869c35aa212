#pragma once

#include <set>

#include "row_plans/inputs.hpp"

namespace weir::row_plans {

/// Replaces the names in `query` that `scope` has with calls that read them. `columns` has the
/// mentions to leave as they are, which an earlier try on a copy of the tree found.
[[nodiscard]] Inputs substitute(duckdb::SQLStatement& query, std::string_view text, Scope& scope,
                                const std::set<size_t>& columns);

}  // namespace weir::row_plans
