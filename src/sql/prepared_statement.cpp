#include "sql/prepared_statement.hpp"

#include "sql/duckdb_errors.hpp"
#include "sql/lexer.hpp"

namespace weir::sql {
namespace {

/// Estimates of what parsing takes. A statement of many short tokens grows a hundredfold.
constexpr size_t bytes_per_statement = 1024;
constexpr size_t bytes_per_token = 256;

struct Piece {
  std::string_view text;
  size_t token_count = 0;
};

/// The next statement that is not empty, without its semicolon.
std::optional<Piece> next_piece(Lexer& lexer) {
  std::optional<Piece> piece;
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    if (token.text == ";") {
      if (piece) break;
    } else if (piece) {
      *piece = {{piece->text.begin(), token.text.end()}, piece->token_count + 1};
    } else {
      piece = {token.text, 1};
    }
  }
  return piece;
}

Outcome<void> read_body(PreparedStatement& statement, std::string_view text) {
  WEIR_LET(reading, read_statement(text));
  if (auto* command = std::get_if<Command>(&reading)) {
    statement.body = std::move(*command);
    return {};
  }
  WEIR_LET(query, Query::parse(std::get<std::string>(std::move(reading))));
  statement.body = std::move(query);
  return {};
}

}  // namespace

Failure PreparedStatement::locate(Failure failure) const {
  if (failure.position > 0) failure.position += start;
  return failure;
}

Outcome<std::vector<StatementHandle>> parse_statements(Engine& engine, std::string_view text) {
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
  while (const std::optional<Piece> piece = next_piece(lexer)) {
    characters += count_characters({counted_to, piece->text.data()});
    counted_to = piece->text.data();
    WEIR_LET(memory, engine.hold(bytes_per_statement + 2 * piece->text.size() +
                                 bytes_per_token * piece->token_count));
    auto statement = std::make_shared<PreparedStatement>();
    statement->start = characters;
    statement->memory = std::move(memory);
    if (const auto read = read_body(*statement, piece->text); !read) {
      return std::unexpected(statement->locate(read.error()));
    }
    statements.push_back(std::move(statement));
  }
  return statements;
}

}  // namespace weir::sql
