#pragma once

#include <optional>

#include "backup/report.hpp"

namespace weir::backup {

/// One line.
[[nodiscard]] std::string to_json(const Report& report);
/// Nothing unless `to_json` could have made it.
[[nodiscard]] std::optional<Report> parse_report(std::string_view json);

}  // namespace weir::backup
