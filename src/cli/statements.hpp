#pragma once

#include <optional>
#include <string_view>

namespace weir::cli {

/// The length of the first statement, with its semicolon, or nothing if it has none yet.
/// Semicolons in PostgreSQL's quotes, comments and parentheses do not count.
[[nodiscard]] std::optional<size_t> first_statement_bytes(std::string_view text);

/// From the first token on, or from a comment that has no end.
[[nodiscard]] std::string_view skip_comments(std::string_view text);

/// Whether the text ends inside quotes or a comment.
[[nodiscard]] bool is_inside_token(std::string_view text);
/// The same, but for a name's quotes.
[[nodiscard]] bool is_inside_string(std::string_view text);

}  // namespace weir::cli
