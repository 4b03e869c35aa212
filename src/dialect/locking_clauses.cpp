#include "dialect/locking_clauses.hpp"

#include <algorithm>
#include <vector>

#include "dialect/duckdb_errors.hpp"
#include "dialect/token_reader.hpp"

namespace weir::sql {
namespace {

constexpr std::string_view lock_strengths[] = {"for update", "for no key update", "for share",
                                               "for key share", "for read only"};

/// Consumes one whole clause, or nothing.
bool accept_locking_clause(TokenReader& tokens) {
  TokenReader ahead = tokens;
  if (std::ranges::none_of(lock_strengths, [&](auto phrase) { return ahead.accept(phrase); })) {
    return false;
  }
  if (ahead.accept("of")) {
    do {
      if (ahead.advance().kind > Token::Kind::quoted_name) return false;
    } while (ahead.accept(","));
  }
  if (!ahead.accept("nowait")) ahead.accept("skip locked");
  tokens = ahead;
  return true;
}

}  // namespace

void blank_locking_clauses(std::string& text) {
  std::string blanked;
  const char* copied = text.data();
  // For each open bracket: in `substring(a FOR share)` and the like, FOR means something else.
  std::vector<bool> holds_query{true};
  for (TokenReader tokens(text); tokens.token().kind != Token::Kind::end;) {
    const Token token = tokens.token();
    if (holds_query.back() && token.is("for") && accept_locking_clause(tokens)) {
      const bool is_last = tokens.token().kind == Token::Kind::end;
      const char* const end = is_last ? text.data() + text.size() : tokens.token().text.data();
      blanked.append(copied, token.text.data());
      blanked.append(count_characters({token.text.data(), end}), ' ');
      copied = end;
      continue;
    }
    if (token.is("(") || token.is("[")) holds_query.push_back(false);
    if ((token.is(")") || token.is("]")) && holds_query.size() > 1) holds_query.pop_back();
    if (token.is("select")) holds_query.back() = true;
    tokens.advance();
  }
  if (copied != text.data()) text = blanked.append(text, copied - text.data());
}

}  // namespace weir::sql
