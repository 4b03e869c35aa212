#pragma once

#include "cli/sql_connection.hpp"

namespace weir::cli {

/// Reads and runs statements at the terminal, with line editing and history, until the user quits
/// or the connection is lost.
[[nodiscard]] Status run_prompt(SqlConnection& connection);

}  // namespace weir::cli
