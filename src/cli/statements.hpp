#pragma once

#include <optional>
#include <string_view>

namespace weir::cli {

/// The length of the first statement, with its semicolon, or nothing if it has none yet.
/// Semicolons in PostgreSQL's quotes, comments and parentheses do not count.
[[nodiscard]] std::optional<size_t> first_statement_bytes(std::string_view text);

}  // namespace weir::cli
