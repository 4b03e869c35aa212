#pragma once

#include <string_view>
#include <vector>

/// PostgreSQL's names for errors.
namespace weir::plpgsql {

/// The SQLSTATEs with this name: one for nearly all, and none if the name is unknown.
[[nodiscard]] std::vector<std::string_view> codes_named(std::string_view name);

[[nodiscard]] bool is_sqlstate(std::string_view text);
/// The SQLSTATE that RAISE means by a name or a SQLSTATE. It raises 42704 for any other text.
[[nodiscard]] std::string_view code_for(std::string_view condition);

/// Whether a handler of `handled`, as `Handler::codes` has it, takes an error with `code`.
[[nodiscard]] bool covers(std::string_view handled, std::string_view code);

}  // namespace weir::plpgsql
