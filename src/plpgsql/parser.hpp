#pragma once

#include "dialect/failure.hpp"
#include "plpgsql/syntax.hpp"

/// Failures are raised. Those in a body name their line.
namespace weir::plpgsql {

/// Of blocks, loops and branches within one another.
constexpr size_t max_nesting = 100;
/// In one body.
constexpr size_t max_declarations = 5000;
/// Statements, expressions and names, in one body or one CALL.
constexpr size_t max_parts = 100'000;

/// What a body belongs to, which decides how it may return.
struct Owner {
  enum class Gives { nothing, value, set, trigger };

  std::string name;
  Gives gives = Gives::nothing;
  /// It gives its OUT parameters, so RETURN takes no value.
  bool has_output_variables = false;
};

/// In a trigger's SQL, subscripts of `TG_ARGV` are respelled to count from 1, and `TG_RELID` as a
/// look-up.
[[nodiscard]] Body parse_plpgsql(std::string_view text, const Owner& owner);
/// Statements, bare or in `BEGIN ATOMIC ... END`, or `RETURN` and an expression.
[[nodiscard]] Body parse_sql(std::string_view text, const Owner& owner);

[[nodiscard]] Call parse_call(std::string_view text);
/// The body of a DO.
[[nodiscard]] std::string parse_do(std::string_view text);

/// Empty unless `text` is just a name.
[[nodiscard]] Name as_name(std::string_view text);

/// `failure`, as one that was found at this line of a body before it ran.
[[nodiscard]] sql::Failure at_line(sql::Failure failure, std::string_view owner, size_t line);

}  // namespace weir::plpgsql
