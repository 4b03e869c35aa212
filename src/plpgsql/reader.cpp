#include "plpgsql/reader.hpp"

#include <algorithm>
#include <charconv>

#include "dialect/duckdb_errors.hpp"
#include "plpgsql/parser.hpp"

namespace weir::plpgsql {
namespace {

using TokenKind = sql::Token::Kind;

int bracket_change(const sql::Token& token) {
  if (token.kind == TokenKind::word) return int{token.is("case")} - int{token.is("end")};
  if (token.kind != TokenKind::symbol) return 0;
  const char symbol = token.text[0];
  return int{symbol == '(' || symbol == '['} - int{symbol == ')' || symbol == ']'};
}

/// Arrays count from 1, and `TG_ARGV` from 0. Only the catalog knows `TG_RELID`.
std::string respell_trigger_variables(std::string_view text) {
  std::string result;
  const char* copied = text.data();
  const auto insert = [&](const char* place, std::string_view addition) {
    result.append(copied, place).append(addition);
    copied = place;
  };
  // For each open bracket, whether it is of `TG_ARGV`.
  std::vector<bool> brackets;
  sql::Token previous;
  for (sql::TokenReader reader(text); reader.token().kind != TokenKind::end;) {
    const sql::Token token = reader.advance();
    const bool is_inside = !brackets.empty() && brackets.back();
    const bool is_colon = token.is(":") && !previous.is(":") &&
                          !std::string_view(token.text.end(), text.end()).starts_with(':');
    if (is_inside && (is_colon || token.is("]")) && !previous.is("[") && !previous.is(":")) {
      insert(token.text.data(), " + 1");
    }
    if (token.is("[")) brackets.push_back(previous.is("tg_argv"));
    if (token.is("]") && !brackets.empty()) brackets.pop_back();
    if (token.is("tg_relid")) {
      insert(token.text.data(), "(format('%I.%I', tg_table_schema, tg_table_name)::regclass::oid)");
      copied += token.text.size();
    }
    if ((token.is("array_lower") || token.is("array_upper")) && reader.accept("(tg_argv, 1")) {
      insert(token.text.data(), "(");
      insert(reader.token().text.data(), ") - 1");
    }
    previous = token;
  }
  return result.append(copied, text.data() + text.size());
}

void append_utf8(uint32_t code, std::string& to) {
  const int trailing = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
  constexpr uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
  to += static_cast<char>(leads[trailing] | code >> (6 * trailing));
  for (int index = trailing - 1; index >= 0; --index) {
    to += static_cast<char>(0x80 | (code >> (6 * index) & 0x3f));
  }
}

/// Consumes what follows a backslash.
void append_escape(std::string_view& rest, std::string& to) {
  const char letter = rest[0];
  const bool is_octal = letter >= '0' && letter <= '7';
  const bool is_unicode = letter == 'u' || letter == 'U';
  if (!is_octal) rest.remove_prefix(1);
  if (!is_octal && !is_unicode && letter != 'x') {
    const size_t known = std::string_view("bfnrt").find(letter);
    to += known == std::string_view::npos ? letter : "\b\f\n\r\t"[known];
    return;
  }
  const std::string_view digits = rest.substr(0, is_octal        ? 3
                                                 : letter == 'x' ? 2
                                                 : letter == 'u' ? 4
                                                                 : 8);
  uint32_t code = 0;
  const char* end = std::from_chars(digits.begin(), digits.end(), code, is_octal ? 8 : 16).ptr;
  rest = {end, rest.end()};
  if (code == 0 || code > (is_unicode ? 0x10ffffU : 0x7fU) || (code >= 0xd800 && code < 0xe000)) {
    sql::raise(sql::refuse(sql::Condition::character_not_in_repertoire,
                           "an escape in a string must be a whole character other than NUL"));
  }
  append_utf8(code, to);
}

std::string without_escapes(std::string_view quoted) {
  std::string result;
  for (std::string_view rest = quoted.substr(1, quoted.size() - 2); !rest.empty();) {
    const char character = rest[0];
    rest.remove_prefix(character == '\'' ? 2 : 1);
    if (character == '\\') {
      append_escape(rest, result);
    } else {
      result += character;
    }
  }
  return result;
}

}  // namespace

size_t Reader::line() {
  line_ += std::count(counted_, token().text.data(), '\n');
  counted_ = token().text.data();
  return line_;
}

bool Reader::is_at_any(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words, [&](std::string_view word) { return token().is(word); });
}

bool Reader::is_at_name() const {
  return token().kind == TokenKind::word || token().kind == TokenKind::quoted_name ||
         token().is("$");
}

void Reader::expect(std::string_view phrase) {
  sql::Lexer words(phrase);
  for (sql::Token word = words.next(); word.kind != TokenKind::end; word = words.next()) {
    if (!token().is(word.text)) reject();
    advance();
  }
}

void Reader::count_part() {
  if (++part_count_ <= max_parts) return;
  sql::raise(sql::refuse(sql::Condition::program_limit_exceeded,
                         "a body may have at most {} statements, expressions and names",
                         max_parts));
}

const char* Reader::find_dots() const {
  const std::string_view text = token().text;
  if (token().kind != TokenKind::number && text != ".") return nullptr;
  const size_t start = text.data() - text_.data();
  const size_t dots = text_.substr(start, text.size() + 1).find("..");
  return dots == std::string_view::npos ? nullptr : text.data() + dots;
}

void Reader::move_to(const char* place) {
  static_cast<TokenReader&>(*this) = TokenReader({place, text_.data() + text_.size()});
}

bool Reader::accept_dots() {
  const char* dots = find_dots();
  if (dots != nullptr) move_to(dots + 2);
  return dots != nullptr;
}

void Reader::reject() const { sql::raise(unexpected_token()); }

std::string Reader::identifier() {
  count_part();
  if (!is_at_name()) reject();
  if (!token().is("$")) return advance().value();
  advance();
  if (token().kind != TokenKind::number) reject();
  // In `$1.field`, the lexer takes the dot for a part of the number.
  const std::string_view digits = token().text.substr(0, token().text.find('.'));
  move_to(digits.data() + digits.size());
  return "$" + std::string(digits);
}

Name Reader::name() {
  Name parts{identifier()};
  while (token().text == ".") {
    advance();
    parts.push_back(identifier());
  }
  return parts;
}

std::vector<Name> Reader::names() {
  std::vector<Name> list{name()};
  while (accept(",")) list.push_back(name());
  return list;
}

std::string Reader::string() {
  if (token().kind != TokenKind::string) reject();
  const bool has_escapes = token().text[0] == 'e' || token().text[0] == 'E';
  std::string result = has_escapes ? without_escapes(advance().text.substr(1)) : advance().value();
  while (token().kind == TokenKind::string && token().text[0] == '\'') result += advance().value();
  return result;
}

Sql Reader::sql_until(std::initializer_list<std::string_view> stops) {
  count_part();
  const size_t first_line = line();
  const char* start = token().text.data();
  const char* end = start;
  const bool stops_at_dots = std::ranges::contains(stops, "..");
  int depth = 0;
  for (bool is_label = false; !is_at_end() && token().text != ";";) {
    if (token().kind == TokenKind::unterminated) reject();
    if (const char* dots = depth == 0 && stops_at_dots ? find_dots() : nullptr) {
      if (dots != token().text.data()) end = dots;
      break;
    }
    // After a dot or AS, a keyword is a name.
    if (!is_label || token().kind != TokenKind::word) {
      if (depth == 0 && is_at_any(stops)) break;
      depth += bracket_change(token());
      if (depth < 0) reject();
    }
    is_label = token().text == "." || token().is("as");
    end = token().text.data() + token().text.size();
    advance();
  }
  if (depth != 0 || start == end) reject();
  const std::string_view text(start, end);
  return {is_in_trigger ? respell_trigger_variables(text) : std::string(text), first_line};
}

std::vector<Sql> Reader::sql_list(std::string_view stop) {
  std::vector<Sql> list{sql_until({",", stop})};
  while (accept(",")) list.push_back(sql_until({",", stop}));
  return list;
}

std::vector<Argument> Reader::arguments() {
  expect("(");
  std::vector<Argument> list;
  while (token().text != ")") {
    if (!list.empty()) expect(",");
    Argument& argument = list.emplace_back();
    if (token().kind == TokenKind::word || token().kind == TokenKind::quoted_name) {
      TokenReader ahead = *this;
      const sql::Token first = ahead.advance();
      if (ahead.accept("=>") || ahead.accept(":=")) {
        argument.name = first.value();
        static_cast<TokenReader&>(*this) = ahead;
      }
    }
    if (argument.name.empty() && list.size() > 1 && !list[list.size() - 2].name.empty()) {
      sql::raise(sql::refuse(sql::Condition::syntax_error,
                             "positional argument cannot follow named argument"));
    }
    argument.value = sql_until({",", ")"});
  }
  advance();
  return list;
}

}  // namespace weir::plpgsql
