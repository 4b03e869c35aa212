#pragma once

#include "dialect/token_reader.hpp"
#include "sql/stream_statement.hpp"

/// The parts of the grammar of Weir's own statements that its files share.
namespace weir::sql {

[[nodiscard]] Outcome<StreamName::Part> read_name_part(TokenReader& tokens);
[[nodiscard]] Outcome<StreamName> read_stream_name(TokenReader& tokens);

/// Each starts after the statement's tag.
[[nodiscard]] Outcome<StreamStatement> read_create_stream(TokenReader& tokens);
[[nodiscard]] Outcome<StreamStatement> read_alter_stream(TokenReader& tokens);

/// In brackets. They are added to `to`.
[[nodiscard]] Outcome<void> read_stream_options(TokenReader& tokens, bool has_values,
                                                std::vector<StreamOption>& to);

}  // namespace weir::sql
