#pragma once

#include "ddl/editor.hpp"

namespace weir::ddl {

/// Raises unless the reference fits just one. With `if_exists` it may give null.
[[nodiscard]] RoutineHandle find_routine(const Editor& editor, const Reference& reference,
                                         bool if_exists = false);
void rename_routine(Editor& editor, Routine routine, const std::string& name);

/// As in `function total(integer)`.
[[nodiscard]] std::string describe(const Routine& routine);

}  // namespace weir::ddl
