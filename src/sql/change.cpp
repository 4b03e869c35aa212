#include "sql/change.hpp"

#include <charconv>

#include "dialect/token_reader.hpp"
#include "row_writes/compile.hpp"
#include "sql/delete_statement.hpp"
#include "sql/write_statement.hpp"

namespace weir::sql {
namespace {

size_t greatest_parameter(std::string_view text) {
  uint16_t greatest = 0;
  if (!text.contains('$')) return 0;
  for (TokenReader tokens(text); tokens.token().kind != Token::Kind::end;) {
    if (!tokens.advance().is("$")) continue;
    uint16_t number = 0;
    std::from_chars(tokens.token().text.begin(), tokens.token().text.end(), number);
    greatest = std::max(greatest, number);
  }
  return greatest;
}

bool has_write_in_brackets(std::string_view text) {
  for (TokenReader tokens(text); tokens.token().kind != Token::Kind::end;) {
    const Token passed = tokens.advance();
    if ((!passed.is("as") && !passed.is("materialized")) || !tokens.token().is("(")) continue;
    tokens.advance();
    if (tokens.accept("insert into") || tokens.accept("delete from") || tokens.accept("update")) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<Change> Change::read(std::string_view text) {
  TokenReader tokens(text);
  const Token first = tokens.advance();
  Change change;
  if (first.is("call") || first.is("do")) {
    change.kind = first.is("do")                      ? Kind::routine
                  : tokens.token().is("weir_retry")   ? Kind::retry
                  : tokens.token().is("weir_discard") ? Kind::discard
                                                      : Kind::routine;
  } else if (first.is("with") && has_write_in_brackets(text)) {
    change.kind = Kind::write;
  } else if (is_insert(text) || is_delete(text)) {
    change.may_be_for_stream = true;
    if (auto destination = row_writes::destination_of(text)) {
      change.destination = {std::move(destination->schema), std::move(destination->name)};
    }
  } else if (!first.is("update") && !first.is("truncate") &&
             !(first.is("with") && row_writes::destination_of(text))) {
    return std::nullopt;
  }
  change.text = text;
  change.parameter_count = greatest_parameter(text);
  return change;
}

}  // namespace weir::sql
