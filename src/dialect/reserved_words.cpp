#include "dialect/reserved_words.hpp"

#include <algorithm>
#include <duckdb/parser/parser.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/token_reader.hpp"

namespace weir::sql {
namespace {

constexpr std::string_view reserved_by_duckdb[] = {
    "anti",       "asof",    "at",   "by",   "describe",  "glob",   "lambda", "pivot",
    "positional", "qualify", "semi", "show", "summarize", "unpack", "unpivot"};

bool may_be_name(const Token& before, const Token& word, TokenReader ahead) {
  if (word.kind != Token::Kind::word || before.kind == Token::Kind::end || before.is(".") ||
      std::ranges::none_of(reserved_by_duckdb, [&](auto known) { return word.is(known); })) {
    return false;
  }
  if (word.is("by")) return !before.is("group") && !before.is("order") && !before.is("partition");
  return !ahead.accept("time zone");
}

std::string with_names_quoted(const std::string& text) {
  std::string result;
  const char* copied = text.data();
  Token before;
  for (TokenReader tokens(text); tokens.token().kind != Token::Kind::end;) {
    const Token word = tokens.advance();
    if (!may_be_name(std::exchange(before, word), word, tokens)) continue;
    result.append(copied, word.text.data());
    // Two quoted names must not touch.
    if (result.ends_with(' ') && !result.ends_with("\" ")) result.pop_back();
    if (result.ends_with('"')) result += ' ';
    result += quoted(word.text, '"');
    copied = word.text.end();
    if (*copied == ' ' && copied[1] != '"') ++copied;
  }
  return result.empty() ? result : result.append(copied, text.data() + text.size());
}

/// The position of the first syntax error, if there is one.
size_t reach_of_parser(const std::string& text) {
  const auto parsed = catching([&] { duckdb::Parser().ParseQuery(text); }, text);
  return parsed || parsed.error().position == 0 ? SIZE_MAX : parsed.error().position;
}

}  // namespace

void quote_reserved_words(std::string& text) {
  std::string other = with_names_quoted(text);
  if (other.empty()) return;
  const size_t reach = reach_of_parser(text);
  if (reach != SIZE_MAX && reach_of_parser(other) > reach) text = std::move(other);
}

void blank_empty_selects(std::string& text) {
  for (TokenReader tokens(text); tokens.token().kind != Token::Kind::end;) {
    if (!tokens.advance().is("exists") || !tokens.accept("(")) continue;
    const Token select = tokens.token();
    if (tokens.accept("select from")) {
      std::fill_n(text.begin() + (select.text.data() - text.data()), select.text.size(), ' ');
    }
  }
}

}  // namespace weir::sql
