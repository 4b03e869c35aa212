#pragma once

#include "row_plans/machine.hpp"

namespace weir::ddl {

/// Whether an expression, as it is bound, depends on the scope's variables alone: not on the clock,
/// chance or the session's time zone. An index of any other would go out of step with its rows.
[[nodiscard]] bool is_immutable(row_plans::Machine& machine, const std::string& text,
                                row_plans::Scope& scope);

}  // namespace weir::ddl
