#pragma once

#include "dialect/lexer.hpp"

namespace weir::sql {

/// Finds the semicolon that ends a statement, which those in a routine's `BEGIN ATOMIC` do not.
class StatementEnd {
 public:
  /// Takes each of the statement's tokens in turn.
  bool is_at(const Token& token) {
    if (previous_.text.empty()) is_definition_ = token.is("create");
    if (is_in_body_) {
      is_in_body_ = !token.is("end") || (previous_.text != ";" && !previous_.is("atomic"));
    } else {
      is_in_body_ = is_definition_ && token.is("atomic") && previous_.is("begin");
    }
    const bool is_end = !is_in_body_ && token.text == ";";
    previous_ = is_end ? Token() : token;
    return is_end;
  }

 private:
  Token previous_;
  bool is_definition_ = false;
  bool is_in_body_ = false;
};

}  // namespace weir::sql
