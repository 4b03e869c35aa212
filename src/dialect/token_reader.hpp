#pragma once

#include <utility>

#include "dialect/failure.hpp"
#include "dialect/lexer.hpp"

namespace weir::sql {

/// A place in a statement, for the parsers of the statements that DuckDB never sees.
class TokenReader {
 public:
  explicit TokenReader(std::string_view text) : lexer_(text), token_(lexer_.next()) {}

  /// The first token that has not been consumed.
  [[nodiscard]] const Token& token() const { return token_; }
  Token advance() { return std::exchange(token_, lexer_.next()); }

  /// Consumes all the words of `phrase`, or none.
  bool accept(std::string_view phrase) {
    TokenReader ahead = *this;
    Lexer words(phrase);
    for (Token word = words.next(); word.kind != Token::Kind::end; word = words.next()) {
      if (!ahead.advance().is(word.text)) return false;
    }
    *this = ahead;
    return true;
  }

  [[nodiscard]] std::unexpected<Failure> unexpected_token() const {
    if (token_.kind == Token::Kind::end) {
      return refuse(Condition::syntax_error, "syntax error at end of input");
    }
    return refuse(Condition::syntax_error, R"(syntax error at or near "{:.60}")", token_.text);
  }

 private:
  Lexer lexer_;
  Token token_;
};

}  // namespace weir::sql
