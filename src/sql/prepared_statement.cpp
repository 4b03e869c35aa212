#include "sql/prepared_statement.hpp"

#include "ddl/statement.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/statement_end.hpp"
#include "dialect/token_reader.hpp"

namespace weir::sql {
namespace {

/// Estimates of what parsing takes. A statement of many short tokens grows a hundredfold.
constexpr size_t bytes_per_statement = 1024;
constexpr size_t bytes_per_token = 256;
/// As much of a statement as PostgreSQL shows.
constexpr size_t max_shown_bytes = 1024;

struct Piece {
  std::string_view text;
  size_t token_count = 0;
};

/// The next statement that is not empty, without its semicolon.
std::optional<Piece> next_piece(Lexer& lexer) {
  std::optional<Piece> piece;
  StatementEnd end;
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    if (end.is_at(token)) {
      if (piece) break;
    } else if (piece) {
      *piece = {{piece->text.begin(), token.text.end()}, piece->token_count + 1};
    } else {
      piece = {token.text, 1};
    }
  }
  return piece;
}

Outcome<void> read_body(PreparedStatement& statement, std::string_view text);

Outcome<Query> read_explain(PreparedStatement& statement, std::string_view text) {
  TokenReader tokens(text);
  tokens.advance();
  statement.explains_rows = tokens.accept("(generic_plan)");
  if (tokens.token().kind == Token::Kind::word && !tokens.token().is("explain")) {
    auto explained = std::make_shared<PreparedStatement>();
    const Outcome<void> read = read_body(*explained, {tokens.token().text.begin(), text.end()});
    statement.explains_rows |= explained->change.has_value();
    if (read && (explained->change || std::holds_alternative<Query>(explained->body))) {
      statement.explained = std::move(explained);
    }
  }
  return statement.explained && statement.explains_rows ? query_of_plan("")
                                                        : Query::parse(std::string(text));
}

Outcome<void> read_body(PreparedStatement& statement, std::string_view text) {
  const auto keep = [&](auto body) -> Outcome<void> {
    WEIR_TRY(body);
    statement.body = *std::move(body);
    return {};
  };
  const Token first = Lexer(text).next();
  statement.change = Change::read(text);
  if (statement.change) return keep(Outcome<Unread>());
  if (auto definition = ddl::read(text); !definition || *definition) {
    return keep(std::move(definition));
  }
  WEIR_LET(request, read_view_request(text));
  if (request) return keep(Outcome<ViewRequest>(*std::move(request)));
  if (first.is("explain")) return keep(read_explain(statement, text));
  if (first.is("copy")) return keep(read_copy(text));
  if (first.is("declare")) return keep(read_declare(text));
  if (first.is("fetch") || first.is("move")) return keep(read_fetch(text));
  if (first.is("prepare")) return keep(read_prepare(text));
  if (first.is("execute")) return keep(read_execute(text));
  WEIR_LET(reading, read_statement(text));
  if (auto* command = std::get_if<Command>(&reading))
    return keep(Outcome<Command>(std::move(*command)));
  return keep(Query::parse(std::get<std::string>(std::move(reading))));
}

}  // namespace

Outcome<Query> query_of_plan(std::string_view plan) {
  if (plan.ends_with('\n')) plan.remove_suffix(1);
  return Query::parse("SELECT unnest(string_split(" + sql::quoted(plan, '\'') +
                      R"(, chr(10))) AS "QUERY PLAN")");
}

void PreparedStatement::set_text(std::string_view written) {
  size_t length = std::min(written.size(), max_shown_bytes);
  while (length < written.size() && (written[length] & 0xc0) == 0x80) --length;
  text = written.substr(0, length);
}

size_t PreparedStatement::parameter_count() const {
  if (const auto* query = std::get_if<Query>(&body)) return query->parameter_count;
  if (const auto* declare = std::get_if<Declare>(&body)) return declare->query.parameter_count;
  return change ? change->parameter_count : 0;
}

Outcome<void> PreparedStatement::read_for_stream() {
  if (!std::holds_alternative<Unread>(body)) return {};
  const auto keep = [&](auto read) { body = std::move(read); };
  const std::string& written = change.value().text;
  return is_insert(written) ? read_insert(written).transform(keep)
                            : read_delete(written).transform(keep);
}

Failure PreparedStatement::locate(Failure failure) const {
  if (!literals.empty()) failure.position = 0;
  if (failure.position > 0) failure.position += start;
  return failure;
}

Outcome<std::vector<StatementHandle>> parse_statements(
    Engine& engine, std::string_view text,
    const std::function<bool(PreparedStatement&)>& is_for_rows) {
  if (text.size() > engine.limits().max_statement_bytes) {
    return refuse(Condition::program_limit_exceeded,
                  "the statement has {} bytes, and max_statement_bytes is {}", text.size(),
                  engine.limits().max_statement_bytes);
  }
  WEIR_TRY(check_utf8(text));
  std::vector<StatementHandle> statements;
  Lexer lexer(text);
  const char* counted_to = text.data();
  size_t characters = 0;
  bool may_have_defined = false;
  while (const std::optional<Piece> piece = next_piece(lexer)) {
    characters += count_characters({counted_to, piece->text.data()});
    counted_to = piece->text.data();
    WEIR_LET(memory, engine.hold(bytes_per_statement + 2 * piece->text.size() +
                                 bytes_per_token * piece->token_count));
    auto statement = std::make_shared<PreparedStatement>();
    statement->set_text(piece->text);
    statement->start = characters;
    statement->memory = std::move(memory);
    WEIR_TRY(statement->located(read_body(*statement, piece->text)));
    if (statement->change && !may_have_defined && !is_for_rows(*statement)) {
      WEIR_TRY(statement->located(statement->read_for_stream()));
    }
    const auto* command = std::get_if<Command>(&statement->body);
    may_have_defined |= std::holds_alternative<TableDefinition>(statement->body) ||
                        (command != nullptr && command->kind == Command::Kind::set);
    statements.push_back(std::move(statement));
  }
  return statements;
}

}  // namespace weir::sql
