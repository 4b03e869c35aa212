#include "dialect/lexer.hpp"

#include <algorithm>

namespace weir::sql {
namespace {

constexpr size_t npos = std::string_view::npos;

char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; }
bool is_digit(char character) { return character >= '0' && character <= '9'; }
bool starts_word(char character) {
  return (lower(character) >= 'a' && lower(character) <= 'z') || character == '_' ||
         static_cast<unsigned char>(character) >= 0x80;
}

size_t skip_while(std::string_view text, size_t from, auto matches) {
  while (from < text.size() && matches(text[from])) ++from;
  return from;
}

/// The length of the comment that `text` starts with. Such comments nest.
size_t block_comment_length(std::string_view text) {
  size_t depth = 0;
  for (size_t at = 0; at + 1 < text.size(); ++at) {
    const std::string_view pair = text.substr(at, 2);
    if (pair == "/*") {
      ++depth;
      ++at;
    } else if (pair == "*/") {
      if (--depth == 0) return at + 2;
      ++at;
    }
  }
  return npos;
}

}  // namespace

std::string to_lower(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(lowered, lowered.begin(), lower);
  return lowered;
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, lower, lower);
}

std::string quoted(std::string_view text, char quote) {
  std::string result(1, quote);
  for (const char character : text) result.append(character == quote ? 2 : 1, character);
  return result + quote;
}

std::string Token::value() const {
  if (kind != Kind::string && kind != Kind::quoted_name) return to_lower(text);
  if (text.front() == '$') {
    const size_t tag_length = text.find('$', 1) + 1;
    return std::string(text.substr(tag_length, text.size() - 2 * tag_length));
  }
  const char quote = text.back();
  std::string content;
  for (size_t at = text.find(quote) + 1; at + 1 < text.size(); at += text[at] == quote ? 2 : 1) {
    content += text[at];
  }
  return content;
}

Token Lexer::next() {
  using enum Token::Kind;
  if (!skip_blanks()) return take(unterminated, npos);
  if (rest_.empty()) return take(end, 0);
  const char first = rest_[0];
  const char second = rest_.size() > 1 ? rest_[1] : '\0';
  if (first == '"') return take_quoted(quoted_name, 0, false);
  if (first == '\'') return take_quoted(string, 0, false);
  if (lower(first) == 'e' && second == '\'') return take_quoted(string, 1, true);
  if (first == '$' && !is_digit(second)) return take_dollar_quoted();
  if (is_digit(first) || (first == '.' && is_digit(second))) return take_number();
  if (!starts_word(first)) return take(symbol, 1);
  return take(word, skip_while(rest_, 1, [](char character) {
                return starts_word(character) || is_digit(character) || character == '$';
              }));
}

bool Lexer::skip_blanks() {
  while (true) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n\r\f\v"), rest_.size()));
    if (rest_.starts_with("--")) {
      rest_.remove_prefix(std::min(rest_.find_first_of("\n\r"), rest_.size()));
    } else if (rest_.starts_with("/*")) {
      const size_t length = block_comment_length(rest_);
      if (length == npos) return false;
      rest_.remove_prefix(length);
    } else {
      return true;
    }
  }
}

Token Lexer::take(Token::Kind kind, size_t length) {
  const Token token{kind, rest_.substr(0, length)};
  rest_.remove_prefix(token.text.size());
  return token;
}

Token Lexer::take_quoted(Token::Kind kind, size_t opening, bool has_escapes) {
  const char quote = rest_[opening];
  for (size_t at = opening + 1; at < rest_.size(); ++at) {
    if (rest_[at] == quote) {
      if (at + 1 == rest_.size() || rest_[at + 1] != quote) return take(kind, at + 1);
      ++at;
    } else if (has_escapes && rest_[at] == '\\') {
      ++at;
    }
  }
  return take(Token::Kind::unterminated, npos);
}

Token Lexer::take_dollar_quoted() {
  const size_t tag_end = skip_while(
      rest_, 1, [](char character) { return starts_word(character) || is_digit(character); });
  if (tag_end == rest_.size() || rest_[tag_end] != '$') return take(Token::Kind::symbol, 1);
  const std::string_view tag = rest_.substr(0, tag_end + 1);
  const size_t closing = rest_.find(tag, tag.size());
  return closing == npos ? take(Token::Kind::unterminated, npos)
                         : take(Token::Kind::string, closing + tag.size());
}

Token Lexer::take_number() {
  size_t length = skip_while(rest_, 0, [](char character) {
    return is_digit(character) || character == '.' || character == '_';
  });
  if (length + 1 < rest_.size() && lower(rest_[length]) == 'e') {
    const size_t digits = length + (rest_[length + 1] == '+' || rest_[length + 1] == '-' ? 2 : 1);
    const size_t exponent_end = skip_while(rest_, digits, is_digit);
    if (exponent_end > digits) length = exponent_end;
  }
  return take(Token::Kind::number, length);
}

}  // namespace weir::sql
