#include "row_writes/outline.hpp"

#include "dialect/duckdb_errors.hpp"
#include "dialect/embedded_query.hpp"
#include "sql_streams/stream_database.hpp"

namespace weir::row_writes {
namespace {

using sql::Token;
using sql::TokenReader;

constexpr size_t max_conflict_columns = 32;

/// As it is written, without quotes.
std::optional<std::string> read_name(TokenReader& tokens) {
  if (tokens.token().kind == Token::Kind::word) return std::string(tokens.advance().text);
  if (tokens.token().kind == Token::Kind::quoted_name) return tokens.advance().value();
  return std::nullopt;
}

Verb verb_of(const Token& token) {
  if (token.is("insert")) return Verb::insert;
  if (token.is("update")) return Verb::update;
  if (token.is("delete")) return Verb::erase;
  return token.is("truncate") ? Verb::truncate : Verb::other;
}

/// Skips a WITH without looking into its queries.
bool starts_write(TokenReader tokens) {
  if (tokens.token().is("with")) {
    for (Token last; !last.is(")") || tokens.token().is(",") || tokens.token().is("as");) {
      last = tokens.advance();
      if (last.kind == Token::Kind::end) return false;
      if (last.is("(")) sql::skip_balanced(tokens);
    }
  }
  const Verb verb = verb_of(tokens.token());
  return verb != Verb::other && verb != Verb::truncate;
}

std::optional<WithQuery> read_with_query(TokenReader& tokens, const char* start) {
  WithQuery query;
  std::optional<std::string> name = read_name(tokens);
  if (!name) return std::nullopt;
  query.name = *std::move(name);
  if (tokens.accept("(")) {
    do {
      query.columns.push_back(read_name(tokens).value_or(""));
    } while (tokens.accept(","));
    if (!tokens.accept(")")) return std::nullopt;
  }
  sql::skip_balanced(tokens, [](TokenReader ahead) { return ahead.token().is("as"); });
  if (!tokens.accept("as (") && !tokens.accept("as materialized (") &&
      !tokens.accept("as not materialized (")) {
    return std::nullopt;
  }
  query.is_write = starts_write(tokens);
  query.body = sql::skip_balanced(tokens);
  if (!tokens.token().is(")")) return std::nullopt;
  query.definition = {start, tokens.advance().text.end()};
  return query;
}

bool at_conflict_clause(TokenReader ahead) {
  return ahead.accept("on conflict") &&
         (ahead.token().is("(") || ahead.token().is("on") || ahead.token().is("do"));
}

void read_conflict_target(TokenReader& tokens, InsertClauses& clauses) {
  const char* const start = tokens.token().text.data();
  if (tokens.accept("on constraint")) {
    if (tokens.token().kind != Token::Kind::word &&
        tokens.token().kind != Token::Kind::quoted_name) {
      sql::raise(tokens.unexpected_token());
    }
    clauses.constraint = tokens.advance().value();
  } else if (tokens.accept("(")) {
    do {
      clauses.index_parts.emplace_back(
          sql::skip_balanced(tokens, [](TokenReader ahead) { return ahead.token().is(","); }));
      check_count(clauses.index_parts.size(), max_conflict_columns, "columns after ON CONFLICT");
      if (clauses.index_parts.back().empty()) sql::raise(tokens.unexpected_token());
    } while (tokens.accept(","));
    if (!tokens.accept(")")) sql::raise(tokens.unexpected_token());
    if (tokens.accept("where")) {
      clauses.index_predicate =
          sql::skip_balanced(tokens, [](TokenReader ahead) { return ahead.token().is("do"); });
      if (clauses.index_predicate.empty()) sql::raise(tokens.unexpected_token());
    }
  }
  if (!tokens.token().is("do")) sql::raise(tokens.unexpected_token());
  clauses.hidden.emplace_back(start, tokens.token().text.data());
}

std::optional<Destination> destination_in(std::string_view write) {
  TokenReader tokens(write);
  if (!tokens.accept("insert into") && !tokens.accept("update") && !tokens.accept("delete from")) {
    return std::nullopt;
  }
  return read_destination(tokens);
}

}  // namespace

void check_count(size_t count, size_t most, std::string_view what) {
  if (count <= most) return;
  sql::raise(sql::refuse(sql::Condition::program_limit_exceeded,
                         "a statement can have {} {} at most", most, what));
}

Outline outline_of(std::string_view text) {
  Outline outline;
  TokenReader tokens(text);
  const char* start = tokens.token().text.data();
  if (tokens.accept("with recursive") || tokens.accept("with")) {
    outline.with = {start, tokens.token().text.data()};
    do {
      std::optional<WithQuery> query =
          read_with_query(tokens, outline.queries.empty() ? outline.with.end() : start);
      if (!query) return {};
      outline.queries.push_back(*std::move(query));
      start = tokens.token().text.data();
    } while (tokens.accept(","));
  }
  outline.main = {start, text.end()};
  outline.verb = verb_of(tokens.token());
  return outline;
}

std::optional<Destination> read_destination(TokenReader& tokens) {
  if (tokens.token().kind == Token::Kind::string) {
    const std::string topic = tokens.advance().value();
    const size_t dot = topic.find('.');
    if (dot == std::string::npos) return Destination{sql::default_schema, topic};
    return Destination{topic.substr(0, dot), topic.substr(dot + 1)};
  }
  tokens.accept("only");
  std::vector<std::string> parts;
  do {
    std::optional<std::string> part = read_name(tokens);
    if (!part || parts.size() == 3) return std::nullopt;
    parts.push_back(*std::move(part));
  } while (tokens.accept("."));
  if (parts.size() == 3 && !sql::equal_ignoring_case(parts.front(), sql::database_name)) {
    return std::nullopt;
  }
  return Destination{parts.size() > 1 ? parts[parts.size() - 2] : "", parts.back()};
}

InsertClauses read_insert_clauses(std::string_view insert) {
  InsertClauses clauses;
  TokenReader tokens(insert);
  tokens.advance();
  const std::optional<Destination> destination =
      tokens.accept("into") ? read_destination(tokens) : std::nullopt;
  if (!destination) sql::raise(tokens.unexpected_token());
  clauses.destination = *destination;
  if (tokens.accept("as")) clauses.alias = read_name(tokens).value_or("");
  if (tokens.accept("(")) {
    sql::skip_balanced(
        tokens, [](TokenReader ahead) { return ahead.token().is(".") || ahead.token().is("["); });
    clauses.has_indirection = !tokens.token().is(")");
    sql::skip_balanced(tokens);
    tokens.advance();
  }
  using enum InsertClauses::Overriding;
  if (tokens.accept("overriding system value")) clauses.overriding = system_value;
  if (tokens.accept("overriding user value")) clauses.overriding = user_value;
  sql::skip_balanced(tokens, at_conflict_clause);
  if (tokens.accept("on conflict")) read_conflict_target(tokens, clauses);
  return clauses;
}

std::optional<Destination> destination_of(std::string_view text) {
  const Outline outline = outline_of(text);
  for (const WithQuery& query : outline.queries) {
    if (query.is_write) return destination_in(outline_of(query.body).main);
  }
  return destination_in(outline.main);
}

}  // namespace weir::row_writes
