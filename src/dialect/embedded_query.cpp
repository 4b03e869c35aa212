#include "dialect/embedded_query.hpp"

#include <algorithm>
#include <string>

#include "dialect/duckdb_errors.hpp"

namespace weir::sql {

std::string_view skip_balanced(TokenReader& tokens, bool (*stops)(TokenReader)) {
  const char* const start = tokens.token().text.data();
  const char* end = start;
  for (size_t depth = 0; tokens.token().kind != Token::Kind::end;
       end = tokens.advance().text.end()) {
    if (depth == 0 && stops != nullptr && stops(tokens)) break;
    if (tokens.token().kind != Token::Kind::symbol) continue;
    const char symbol = tokens.token().text.front();
    if (symbol == '(' || symbol == '[' || symbol == '{') ++depth;
    if ((symbol == ')' || symbol == ']' || symbol == '}') && depth-- == 0) break;
  }
  return {start, end};
}

Outcome<Query> parse_embedded(std::string_view statement, std::string_view part,
                              std::string_view opening, std::string_view closing) {
  if (part.empty()) return refuse(Condition::syntax_error, "syntax error: a query is incomplete");
  const size_t before = count_characters({statement.data(), part.data()});
  std::string text(opening);
  text.append(before - std::min(before, count_characters(opening)), ' ');
  return Query::parse(std::move(text.append(part).append(closing)));
}

Outcome<void> expect_end(const TokenReader& tokens) {
  if (tokens.token().kind == Token::Kind::end) return {};
  return tokens.unexpected_token();
}

}  // namespace weir::sql
