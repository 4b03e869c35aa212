#pragma once

#include <initializer_list>

#include "dialect/token_reader.hpp"
#include "plpgsql/syntax.hpp"

namespace weir::plpgsql {

/// Reads the small parts of a body: names, strings and stretches of SQL. Failures are raised.
class Reader : public sql::TokenReader {
 public:
  explicit Reader(std::string_view text) : TokenReader(text), text_(text), counted_(text.data()) {}

  /// Of the next token.
  [[nodiscard]] size_t line();
  [[nodiscard]] bool is_at(std::string_view phrase) const {
    return TokenReader(*this).accept(phrase);
  }
  [[nodiscard]] bool is_at_any(std::initializer_list<std::string_view> words) const;
  [[nodiscard]] bool is_at_end() const { return token().kind == sql::Token::Kind::end; }
  [[nodiscard]] bool is_at_name() const;

  void expect(std::string_view phrase);
  /// Raises if there have been too many.
  void count_part();
  /// Consumes the `..` of a range.
  bool accept_dots();
  [[noreturn]] void reject() const;

  [[nodiscard]] std::string identifier();
  [[nodiscard]] Name name();
  /// Separated by commas.
  [[nodiscard]] std::vector<Name> names();
  /// With any escapes undone, and joined to those that continue it.
  [[nodiscard]] std::string string();

  /// Up to a semicolon, the end, or the first of `stops` that is outside all brackets. It is never
  /// empty.
  [[nodiscard]] Sql sql_until(std::initializer_list<std::string_view> stops = {});
  /// Separated by commas, and up to `stop`.
  [[nodiscard]] std::vector<Sql> sql_list(std::string_view stop = ";");
  /// In parentheses.
  [[nodiscard]] std::vector<Argument> arguments();

  /// Whether `TG_ARGV` is the trigger's.
  bool is_in_trigger = false;

 private:
  /// Where `..` begins within the next token, which the lexer may have taken for a number.
  [[nodiscard]] const char* find_dots() const;
  void move_to(const char* place);

  std::string_view text_;
  const char* counted_;
  size_t line_ = 1;
  size_t part_count_ = 0;
};

}  // namespace weir::plpgsql
