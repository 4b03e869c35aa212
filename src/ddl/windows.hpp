#pragma once

#include "ddl/editor.hpp"

namespace weir::ddl {

/// The length of an interval that has no months. A day has 24 hours.
[[nodiscard]] std::chrono::microseconds duration_of(Editor& editor, const std::string& expression);

}  // namespace weir::ddl
