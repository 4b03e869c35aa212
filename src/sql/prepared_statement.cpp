#include "sql/prepared_statement.hpp"

#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"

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

/// Cuts between characters.
std::string_view start_of(std::string_view text) {
  size_t length = std::min(text.size(), max_shown_bytes);
  while (length < text.size() && (text[length] & 0xc0) == 0x80) --length;
  return text.substr(0, length);
}

Outcome<void> read_body(PreparedStatement& statement, std::string_view text) {
  const auto keep = [&](auto body) -> Outcome<void> {
    WEIR_TRY(body);
    statement.body = *std::move(body);
    return {};
  };
  const Token first = Lexer(text).next();
  if (is_insert(text)) return keep(read_insert(text));
  if (is_delete(text)) return keep(read_delete(text));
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

size_t PreparedStatement::parameter_count() const {
  if (const auto* query = std::get_if<Query>(&body)) return query->parameter_count;
  if (const auto* declare = std::get_if<Declare>(&body)) return declare->query.parameter_count;
  if (const auto* erase = std::get_if<Delete>(&body)) return erase->source.parameter_count;
  const auto* insert = std::get_if<Insert>(&body);
  return insert != nullptr ? insert->parameter_count : 0;
}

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
    statement->text = start_of(piece->text);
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
