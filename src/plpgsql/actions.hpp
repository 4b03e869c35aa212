#pragma once

#include "plpgsql/parser.hpp"
#include "plpgsql/reader.hpp"

/// Reads the parts of a body that have no statements within them. Each function stops before the
/// semicolon.
namespace weir::plpgsql {

/// Any statement but a block, a branch, a loop or a jump. Absent for one that does nothing.
[[nodiscard]] std::optional<Statement> read_action(Reader& reader, const Owner& owner);

/// A statement of SQL, or an EXECUTE with its USING, up to `stop`.
[[nodiscard]] Command read_command(Reader& reader, std::string_view stop = ";");
/// It looks past the first word, since few keywords are reserved.
[[nodiscard]] bool is_at_assignment(Reader reader);
/// Whether a query or a write comes next.
[[nodiscard]] bool is_at_sql(const Reader& reader);
/// Raises the right error for a statement that a body cannot have.
[[noreturn]] void refuse_statement(const Reader& reader);

[[nodiscard]] Declaration read_declaration(Reader& reader);
/// A cursor's name and arguments.
[[nodiscard]] Open read_cursor(Reader& reader);
/// What follows the keyword SQLSTATE.
[[nodiscard]] std::string read_sqlstate(Reader& reader);

}  // namespace weir::plpgsql
