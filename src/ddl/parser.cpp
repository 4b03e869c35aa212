#include "ddl/parser.hpp"

#include <algorithm>
#include <charconv>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/parser.hpp>

#include "ddl/names.hpp"
#include "dialect/settings.hpp"

namespace weir::ddl {
namespace {

using TokenKind = sql::Token::Kind;

constexpr size_t max_list_items = 4000;
constexpr size_t max_identifier_bytes = 1024;

}  // namespace

void Parser::fail() const {
  sql::Failure failure = unexpected_token().error();
  failure.position = sql::count_characters({text_.data(), token().text.data()}) + 1;
  sql::raise(failure);
}

void Parser::expect(std::string_view phrase) {
  sql::Lexer words(phrase);
  for (sql::Token word = words.next(); word.kind != TokenKind::end; word = words.next()) {
    if (!accept(word.text)) fail();
  }
}

void Parser::expect_end() const {
  if (!at_end()) fail();
}

bool Parser::at_any(Phrases phrases) const {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return at(phrase); });
}

bool Parser::accept_any(Phrases phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return accept(phrase); });
}

void Parser::refuse_any(Phrases phrases) const {
  for (const std::string_view phrase : phrases) {
    if (at(phrase)) reject_unsupported(phrase);
  }
}

std::string Parser::identifier() {
  if (token().kind > TokenKind::quoted_name) fail();
  std::string name = advance().value();
  if (name.empty()) reject(Condition::syntax_error, "zero-length delimited identifier");
  if (name.size() > max_identifier_bytes) check_name_length(name);
  return name;
}

std::string Parser::label() {
  const std::string written = identifier();
  std::string name(clipped(written, max_name_bytes));
  if (name != written) {
    notices.push_back(
        {.message = fmt::format(R"(identifier "{}" will be truncated to "{}")", written, name),
         .code = std::string(codes::name_too_long)});
  }
  return name;
}

std::vector<std::string> Parser::dotted(size_t most) {
  std::vector<std::string> parts{identifier()};
  while (parts.size() < most && accept(".")) parts.push_back(identifier());
  return parts;
}

Name Parser::name_of(std::vector<std::string> parts) {
  if (parts.size() == 3 && parts.front() != sql::default_database)
    reject_unsupported("a reference to another database");
  return {parts.size() > 1 ? parts[parts.size() - 2] : "", parts.back()};
}

std::vector<std::string> Parser::identifiers() {
  std::vector<std::string> names;
  bracketed_list([&] { names.push_back(identifier()); });
  return names;
}

std::string Parser::string() {
  if (token().kind != TokenKind::string) fail();
  const sql::Token literal = advance();
  if (literal.text.front() == '\'' || literal.text.front() == '$') return literal.value();
  return without_position([&] {
    const auto parsed = duckdb::Parser::ParseExpressionList(std::string(literal.text));
    return parsed.at(0)->Cast<duckdb::ConstantExpression>().value.ToString();
  });
}

int64_t Parser::integer() {
  std::string text = !accept("+") && accept("-") ? "-" : "";
  if (token().kind != TokenKind::number) fail();
  text += advance().text;
  std::erase(text, '_');
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::result_out_of_range) {
    reject(Condition::numeric_value_out_of_range,
           R"(value "{:.60}" is out of range for type bigint)", text);
  }
  if (end != text.data() + text.size()) {
    reject(Condition::invalid_text_representation,
           R"(invalid input syntax for type bigint: "{:.60}")", text);
  }
  return value;
}

std::string Parser::fragment(Phrases stops) {
  const std::string_view first = token().text;
  std::string_view last;
  size_t open_cases = 0;
  for (size_t depth = 0;; last = advance().text) {
    const sql::Token& next = token();
    const bool closes = next.is(")") || next.is("]") || next.is("}");
    if (depth == 0 && (at_end() || closes || next.is(","))) break;
    if (depth + open_cases == 0 && !last.empty() && last != "." && at_any(stops)) break;
    if (at_end() || next.kind == TokenKind::unterminated || next.is(";")) fail();
    if (next.is("(") || next.is("[") || next.is("{")) ++depth;
    if (closes) --depth;
    if (depth == 0 && next.is("case")) ++open_cases;
    if (depth == 0 && next.is("end") && open_cases > 0) --open_cases;
  }
  if (last.empty()) fail();
  return {first.begin(), last.end()};
}

std::string Parser::bracketed() {
  expect("(");
  std::string text = fragment();
  expect(")");
  return text;
}

std::string Parser::rest(Phrases endings) {
  const auto is_at_ending = [&](std::string_view ending) {
    TokenReader ahead = *this;
    return ahead.accept(ending) && ahead.token().kind == TokenKind::end;
  };
  const std::string_view first = token().text;
  std::string_view last;
  while (!at_end() && std::ranges::none_of(endings, is_at_ending)) last = advance().text;
  if (last.empty()) fail();
  return {first.begin(), last.end()};
}

void Parser::check_count(size_t count) {
  if (count <= max_list_items) return;
  reject(Condition::program_limit_exceeded, "a list in a definition can have at most {} items",
         max_list_items);
}

}  // namespace weir::ddl
