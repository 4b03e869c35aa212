#include "sql/cursor_statement.hpp"

#include <fmt/format.h>

#include <charconv>

#include "dialect/embedded_query.hpp"
#include "sql/command.hpp"

namespace weir::sql {
namespace {

/// Consumes a count, if there is one. None, or a negative one, would take the cursor back.
Outcome<void> read_count(TokenReader& tokens, Fetch& fetch) {
  if (tokens.accept("all")) {
    fetch.count = SIZE_MAX;
    return {};
  }
  const bool is_negative = !tokens.accept("+") && tokens.accept("-");
  if (tokens.token().kind != Token::Kind::number) return {};
  const std::string_view digits = tokens.token().text;
  const auto read = std::from_chars(digits.begin(), digits.end(), fetch.count);
  if (read.ec != std::errc() || read.ptr != digits.end()) return tokens.unexpected_token();
  tokens.advance();
  if (is_negative) fetch.direction = Fetch::Direction::backward;
  return {};
}

}  // namespace

Outcome<Declare> read_declare(std::string_view text) {
  TokenReader tokens(text);
  tokens.advance();
  WEIR_LET(name, read_identifier(tokens));
  Declare declare{name};
  while (!tokens.accept("cursor")) {
    if (tokens.accept("binary")) {
      declare.is_binary = true;
    } else if (tokens.accept("scroll")) {
      return refuse(Condition::feature_not_supported,
                    "SCROLL is not supported: a cursor only moves forward");
    } else if (!tokens.accept("no scroll") && !tokens.accept("insensitive") &&
               !tokens.accept("asensitive")) {
      return tokens.unexpected_token();
    }
  }
  declare.is_held = !tokens.accept("without hold") && tokens.accept("with hold");
  if (!tokens.accept("for")) return tokens.unexpected_token();
  WEIR_LET(query, parse_embedded(text, skip_balanced(tokens)));
  WEIR_TRY(expect_end(tokens));
  declare.query = std::move(query);
  return declare;
}

Outcome<Fetch> read_fetch(std::string_view text) {
  using enum Fetch::Direction;
  TokenReader tokens(text);
  Fetch fetch{.is_move = tokens.advance().is("move")};
  if (tokens.accept("first")) {
    fetch.direction = absolute;
  } else if (tokens.accept("prior") || tokens.accept("last")) {
    fetch.direction = backward;
  } else if (!tokens.accept("next")) {
    for (const auto& [word, direction] : {std::pair{"forward", forward},
                                          {"backward", backward},
                                          {"absolute", absolute},
                                          {"relative", relative}}) {
      if (!tokens.accept(word)) continue;
      fetch.direction = direction;
      break;
    }
    WEIR_TRY(read_count(tokens, fetch));
  }
  if (!tokens.accept("from")) tokens.accept("in");
  WEIR_LET(name, read_identifier(tokens));
  WEIR_TRY(expect_end(tokens));
  fetch.name = name;
  return fetch;
}

Outcome<Prepare> read_prepare(std::string_view text) {
  TokenReader tokens(text);
  if (tokens.accept("prepare transaction")) {
    return refuse(Condition::feature_not_supported, "PREPARE TRANSACTION is not supported");
  }
  tokens.advance();
  WEIR_LET(name, read_identifier(tokens));
  Prepare prepare{name};
  if (tokens.accept("(")) {
    std::string list;
    do {
      list += fmt::format("CAST(NULL AS {}),", skip_balanced(tokens, [](TokenReader ahead) {
                            return ahead.token().is(",");
                          }));
    } while (tokens.accept(","));
    if (!tokens.accept(")")) return tokens.unexpected_token();
    WEIR_LET(types, Query::parse("SELECT " + list));
    prepare.types = std::move(types);
  }
  if (!tokens.accept("as")) return tokens.unexpected_token();
  prepare.text = skip_balanced(tokens);
  WEIR_TRY(expect_end(tokens));
  return prepare;
}

Outcome<Execute> read_execute(std::string_view text) {
  TokenReader tokens(text);
  tokens.advance();
  WEIR_LET(name, read_identifier(tokens));
  Execute execute{name};
  if (tokens.accept("(")) {
    WEIR_LET(arguments, parse_embedded(text, skip_balanced(tokens), "SELECT "));
    if (!tokens.accept(")")) return tokens.unexpected_token();
    if (arguments.parameter_count > 0) {
      return refuse(Condition::undefined_parameter,
                    "the arguments of EXECUTE cannot be parameters");
    }
    execute.arguments = std::move(arguments);
  }
  WEIR_TRY(expect_end(tokens));
  return execute;
}

}  // namespace weir::sql
