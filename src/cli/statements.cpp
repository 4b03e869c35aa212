#include "cli/statements.hpp"

#include "dialect/statement_end.hpp"

namespace weir::cli {
namespace {

using TokenKind = sql::Token::Kind;

bool is_last(const sql::Token& token) {
  return token.kind == TokenKind::end || token.kind == TokenKind::unterminated;
}

sql::Token last_token(std::string_view text) {
  sql::Lexer lexer(text);
  sql::Token token = lexer.next();
  while (!is_last(token)) token = lexer.next();
  return token;
}

}  // namespace

std::optional<size_t> first_statement_bytes(std::string_view text) {
  sql::Lexer lexer(text);
  sql::StatementEnd end;
  size_t depth = 0;
  for (sql::Token token = lexer.next(); !is_last(token); token = lexer.next()) {
    if (end.is_at(token) && depth == 0) return token.text.end() - text.begin();
    if (token.text == "(") ++depth;
    if (token.text == ")" && depth > 0) --depth;
  }
  return std::nullopt;
}

std::string_view skip_comments(std::string_view text) {
  const sql::Token first = sql::Lexer(text).next();
  if (first.kind == TokenKind::end) return text.substr(text.size());
  return first.text.empty() ? text : std::string_view(first.text.begin(), text.end());
}

bool is_inside_token(std::string_view text) {
  return last_token(text).kind == TokenKind::unterminated;
}

bool is_inside_string(std::string_view text) {
  const sql::Token token = last_token(text);
  return token.kind == TokenKind::unterminated && !token.text.starts_with('"');
}

}  // namespace weir::cli
