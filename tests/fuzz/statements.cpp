// An input is the text of a statement.
#include <tuple>

#include "dialect/lexer.hpp"
#include "fuzz/harness.hpp"
#include "sql/command.hpp"
#include "sql/cursor_statement.hpp"
#include "sql/write_statement.hpp"

namespace weir::fuzz {

std::vector<Bytes> make_seeds() {
  return {
      ("CREATE STREAM IF NOT EXISTS a.\"B c\" (id BIGINT NOT NULL, t DECIMAL(9, 2)[] DEFAULT [1], "
       "s STRUCT(a TEXT) NULL) WITH (format = 'avro', partitions = 8, \"retention.ms\" = -1, "
       "compact)"),
      "ALTER STREAM IF EXISTS 'a-b' ADD COLUMN IF NOT EXISTS c TEXT DEFAULT 'x', DROP COLUMN d",
      "ALTER STREAM a ALTER COLUMN c SET DATA TYPE BIGINT, ALTER d DROP NOT NULL",
      "ALTER STREAM a ALTER c SET DEFAULT (1 + 2), RENAME COLUMN c TO d",
      "ALTER STREAM a SET (retention = '1 day'), RESET (dedupe)",
      "DROP STREAM IF EXISTS a, b.c PURGE",
      "UNDROP STREAM a",
      "PURGE STREAM a",
      "VACUUM a, b",
      "CREATE SCHEMA IF NOT EXISTS shop",
      "DROP SCHEMA IF EXISTS shop CASCADE",
      "CREATE OR REPLACE VIEW v (a, b) AS SELECT 1, $x$ two $x$ /* a /* nested */ comment */",
      "DROP VIEW IF EXISTS v, w",
      "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY -- why\n",
      "COMMIT AND CHAIN",
      "SAVEPOINT a",
      "ROLLBACK TO SAVEPOINT a",
      "SET LOCAL search_path TO a, 'b', E'c\\'d'",
      "SET TIME ZONE -1.5e0",
      "SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE",
      "RESET ALL",
      "SHOW statement_timeout",
      "DISCARD ALL",
      "DEALLOCATE PREPARE a",
      "CLOSE ALL",
      ("INSERT INTO a (b, c) VALUES (-1.5, 'x'::text), ($1, DEFAULT), (NULL, 1 + (SELECT 2)) "
       "RETURNING b"),
      "INSERT INTO a DEFAULT VALUES",
      "INSERT INTO a WITH b AS (SELECT 1) SELECT * FROM b",
      "COPY a (b, c) FROM STDIN (FORMAT csv, HEADER match, DELIMITER ';', FORCE_NULL (b))",
      "COPY a FROM STDIN WITH CSV HEADER QUOTE AS '\"' NULL AS E'\\\\N'",
      "COPY (SELECT 1) TO STDOUT (FORMAT binary)",
      "DECLARE c BINARY NO SCROLL CURSOR WITH HOLD FOR SELECT 1",
      "FETCH FORWARD 10 FROM c",
      "MOVE ABSOLUTE -1 IN c",
      "PREPARE p (int, text) AS SELECT $1",
      "EXECUTE p (1, 'a')",
  };
}

void try_input(ByteView input) {
  // The session refuses both before any grammar sees them.
  if (!sql::check_utf8(input) || input.contains('\0')) return;
  sql::Lexer lexer(input);
  const sql::Token first = lexer.next();
  size_t covered = 0;
  for (sql::Token token = first; token.kind != sql::Token::Kind::end; token = lexer.next()) {
    covered += token.text.size();
    WEIR_ASSERT(!token.text.empty() && covered <= input.size());
    if (token.kind == sql::Token::Kind::unterminated) break;
    std::ignore = token.value();
  }
  std::ignore = sql::read_statement(input);
  if (sql::is_insert(input)) std::ignore = sql::read_insert(input);
  if (first.is("copy")) std::ignore = sql::read_copy(input);
  if (first.is("declare")) std::ignore = sql::read_declare(input);
  if (first.is("fetch") || first.is("move")) std::ignore = sql::read_fetch(input);
  if (first.is("prepare")) std::ignore = sql::read_prepare(input);
  if (first.is("execute")) std::ignore = sql::read_execute(input);
}

}  // namespace weir::fuzz
