#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace weir::sql {

[[nodiscard]] std::string to_lower(std::string_view text);
[[nodiscard]] bool equal_ignoring_case(std::string_view left, std::string_view right);
/// The first item whose `name` is spelled just so, or else the first in any case, or else the end.
[[nodiscard]] auto find_named(auto&& items, std::string_view name) {
  const auto found = std::ranges::find_if(items, [&](const auto& one) { return one.name == name; });
  if (found != std::ranges::end(items)) return found;
  return std::ranges::find_if(items,
                              [&](const auto& one) { return equal_ignoring_case(one.name, name); });
}
/// `text` between two `quote` characters, with those inside it doubled.
[[nodiscard]] std::string quoted(std::string_view text, char quote);

struct Token {
  enum class Kind { word, quoted_name, string, number, symbol, unterminated, end };

  Kind kind = Kind::end;
  std::string_view text;

  /// Whether this is the given keyword or symbol.
  [[nodiscard]] bool is(std::string_view keyword) const {
    return equal_ignoring_case(text, keyword);
  }
  /// A word in lower case, or a name or string without its quotes. Backslashes stay as written.
  [[nodiscard]] std::string value() const;
};

/// Cuts SQL into tokens by PostgreSQL's rules, skipping comments. Each character of an operator is
/// a token of its own. The text must outlive the tokens.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}

  Token next();

 private:
  /// False if a comment has no end.
  bool skip_blanks();
  Token take(Token::Kind kind, size_t length);
  Token take_quoted(Token::Kind kind, size_t opening, bool has_escapes);
  Token take_dollar_quoted();
  Token take_number();

  std::string_view rest_;
};

}  // namespace weir::sql
