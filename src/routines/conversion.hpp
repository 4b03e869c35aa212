#pragma once

#include "row_plans/machine.hpp"

namespace weir::routines {

/// Makes `formula` give its value as one of `type`, and says whether that takes any work.
bool convert(row_plans::Machine& machine, row_plans::Formula& formula, const rows::Type& type,
             rows::Assignment kind);

/// For types with no assignment cast between them: whether the text of one can be read as the
/// other.
[[nodiscard]] bool may_convert(const rows::Type& from, const rows::Type& to);

}  // namespace weir::routines
