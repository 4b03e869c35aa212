#pragma once

#include "backup/report.hpp"

namespace weir::backup {

/// Checks a backup, a tier 2, or a stopped server's data directory, and changes nothing. `tier2` is
/// where a data directory's is, unless it is a folder of that. Blocks.
[[nodiscard]] Result<Report> verify_place(const std::string& location, const std::string& tier2,
                                          const Progress& progress);

}  // namespace weir::backup
