#include "dialect/json_arrows.hpp"

#include <algorithm>
#include <duckdb/parser/keyword_helper.hpp>
#include <utility>
#include <vector>

#include "dialect/lexer.hpp"

namespace weir::sql {
namespace {

bool takes_lambda(const Token& function) {
  constexpr std::string_view verbs[] = {"apply", "columns", "filter", "reduce", "transform"};
  const std::string name = function.value();
  const bool has_prefix = name.starts_with("list_") || name.starts_with("array_");
  return std::ranges::contains(verbs, name.substr(has_prefix ? name.find('_') + 1 : 0));
}

/// The inside of a pair of brackets.
struct Scope {
  bool takes_lambda = false;
  /// Whether the argument under way has had nothing but what could be a lambda's parameters.
  bool awaits_arrow = false;
};

bool ends_operand(const Token& token) {
  if (token.kind == Token::Kind::symbol) return token.is(")") || token.is("]");
  if (token.kind != Token::Kind::word) return token.kind != Token::Kind::end;
  using enum duckdb::KeywordCategory;
  constexpr std::string_view openers[] = {"between", "by",    "escape", "first", "groups",
                                          "next",    "range", "rows",   "zone"};
  const std::string word = token.value();
  const auto category = duckdb::KeywordHelper::KeywordCategoryType(word);
  return word == "end" || (category != KEYWORD_RESERVED && category != KEYWORD_TYPE_FUNC &&
                           !std::ranges::contains(openers, word));
}

}  // namespace

void respell_jsonb_operators(std::string& text) {
  if (text.find_first_of("?#") == std::string::npos) return;
  Lexer lexer(text);
  Token before;
  for (Token token = lexer.next(); token.kind != Token::Kind::end;
       before = std::exchange(token, lexer.next())) {
    const size_t place = token.text.data() - text.data();
    const bool is_path = token.is("#") && (text[place + 1] == '>' || text[place + 1] == '-');
    if (is_path || (token.is("?") && ends_operand(before))) text[place] = '`';
  }
}

void respell_json_arrows(std::string& text) {
  if (!text.contains("->")) return;
  std::vector<Scope> scopes(1);
  Lexer lexer(text);
  Token before;
  for (Token token = lexer.next(); token.kind != Token::Kind::end;
       before = std::exchange(token, lexer.next())) {
    const size_t place = token.text.data() - text.data();
    const std::string_view rest = std::string_view(text).substr(place);
    Scope& scope = scopes.back();
    if (token.is("(") || token.is("[") || token.is("{")) {
      const bool is_call = token.is("(") && takes_lambda(before);
      scopes.push_back({is_call, is_call});
    } else if (token.is(")") || token.is("]") || token.is("}")) {
      if (scopes.size() > 1) scopes.pop_back();
    } else if (token.is(",")) {
      scope.awaits_arrow = scope.takes_lambda;
    } else if (token.kind == Token::Kind::symbol || token.is("where")) {
      const bool is_lambda = std::exchange(scope.awaits_arrow, false) && !rest.starts_with("->>");
      const bool is_distance = place > 0 && text[place - 1] == '<';
      if (rest.starts_with("->") && !is_lambda && !is_distance) text[place] = json_arrow.front();
    }
  }
}

}  // namespace weir::sql
