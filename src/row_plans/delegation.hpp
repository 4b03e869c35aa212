#pragma once

#include "row_plans/binding.hpp"

namespace weir::row_plans {

/// A statement that DuckDB binds and runs each time. The caller fills in what is known of it. Its
/// rows have the types of its `columns` even if a stream's have changed since.
[[nodiscard]] StatementPointer delegate(Machine& machine, const BoundQuery& query,
                                        const Scope& scope);

}  // namespace weir::row_plans
