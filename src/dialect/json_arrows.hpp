#pragma once

#include <string>
#include <string_view>

namespace weir::sql {

/// What stand for `->` and `->>` once they have been respelled.
constexpr std::string_view json_arrow = "*>";
constexpr std::string_view json_text_arrow = "*>>";

/// DuckDB's grammar shares its arrows with lambdas, so they bind less tightly than AND, and
/// `a AND b ->> 'c'` reads as `(a AND b) ->> 'c'`. This respells them in place as ordinary
/// operators, which bind as PostgreSQL's arrows do. The arrow of a lambda stays.
void respell_json_arrows(std::string& text);

/// To DuckDB's lexer, `?` is a parameter and `#` a column's number. In the operators of jsonb, this
/// puts a backquote in the place of each.
void respell_jsonb_operators(std::string& text);

}  // namespace weir::sql
