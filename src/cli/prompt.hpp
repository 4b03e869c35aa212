#pragma once

#include "cli/shell.hpp"

namespace weir::cli {

/// Reads and runs statements at the terminal until the user quits or the connection is lost.
[[nodiscard]] Status run_prompt(Shell& shell, const net::Address& server);

}  // namespace weir::cli
