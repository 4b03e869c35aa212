#pragma once

#include <string_view>

#include "dialect/query.hpp"
#include "dialect/token_reader.hpp"

/// Queries and expressions inside the statements that DuckDB never sees.
namespace weir::sql {

/// Consumes tokens up to the end, to a bracket that closes none of theirs, or to where `stops`
/// holds outside brackets. Returns their text.
std::string_view skip_balanced(TokenReader& tokens, bool (*stops)(TokenReader ahead) = nullptr);

/// Parses `opening`, then `part` of `statement`, then `closing`. Positions in `part` stay what they
/// are in `statement`, if `opening` fits before it.
[[nodiscard]] Outcome<Query> parse_embedded(std::string_view statement, std::string_view part,
                                            std::string_view opening = {},
                                            std::string_view closing = {});

/// Fails unless all tokens have been consumed.
[[nodiscard]] Outcome<void> expect_end(const TokenReader& tokens);

}  // namespace weir::sql
