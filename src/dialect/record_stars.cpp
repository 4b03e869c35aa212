#include "dialect/record_stars.hpp"

#include <algorithm>
#include <array>

#include "dialect/lexer.hpp"

namespace weir::sql {
namespace {

/// The tokens before a `.*`, the nearest first.
using Preceding = std::array<Token, 3>;

bool names_record(const Token& token) {
  return token.kind == Token::Kind::word || token.kind == Token::Kind::quoted_name;
}

/// Whether a star in brackets after `word` stands for the record as one value.
bool takes_whole_record(const Token& word) {
  constexpr std::string_view others[] = {"distinct", "returning", "select", "values"};
  return word.kind == Token::Kind::word &&
         std::ranges::none_of(others, [&](std::string_view other) { return word.is(other); });
}

void blank_names(std::string& text) {
  const auto blank = [&](std::string_view part) {
    std::fill_n(text.begin() + (part.data() - text.data()), part.size(), ' ');
  };
  Lexer lexer(text);
  Preceding before;
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    if (Lexer ahead = lexer; token.is(".") && ahead.next().is("*")) {
      if (before[0].is(")") && names_record(before[1]) && before[2].is("(")) {
        blank(before[0].text);
        blank(before[2].text);
      } else if (names_record(before[0]) && before[1].is("(") && takes_whole_record(before[2]) &&
                 ahead.next().is(")")) {
        blank(token.text);
        blank(lexer.next().text);
        if (before[2].is("row")) blank(before[2].text);
      }
    }
    before = {token, before[0], before[1]};
  }
}

void quote_parameters(std::string& text) {
  std::string respelt;
  size_t copied = 0;
  Lexer lexer(text);
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    if (token.kind == Token::Kind::string || !token.text.starts_with('$')) continue;
    const size_t start = token.text.data() - text.data();
    const size_t end = std::min(text.find_first_not_of("0123456789", start + 1), text.size());
    const std::string_view rest = std::string_view(text).substr(end);
    const size_t brackets = start > 0 && text[start - 1] == '(' && rest.starts_with(").*") ? 1 : 0;
    if (end == start + 1 || !rest.substr(brackets).starts_with(".*")) continue;
    respelt.append(text, copied, start - brackets - copied);
    respelt += sql::quoted(text.substr(start, end - start), '"');
    copied = end + brackets;
  }
  if (copied > 0) text = respelt + text.substr(copied);
}

}  // namespace

void respell_record_stars(std::string& text) {
  if (!text.contains(".*")) return;
  blank_names(text);
  quote_parameters(text);
}

}  // namespace weir::sql
