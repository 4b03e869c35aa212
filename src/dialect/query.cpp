#include "dialect/query.hpp"

#include <charconv>
#include <duckdb/common/types/value.hpp>
#include <duckdb/parser/parser.hpp>
#include <utility>

#include "dialect/duckdb_errors.hpp"
#include "dialect/json_arrows.hpp"
#include "dialect/lexer.hpp"
#include "dialect/locking_clauses.hpp"
#include "dialect/record_stars.hpp"
#include "dialect/reserved_words.hpp"
#include "dialect/tree_walker.hpp"

namespace weir::sql {
namespace {

size_t count_parameters(const duckdb::SQLStatement& statement) {
  uint16_t count = 0;
  for (const auto& [name, index] : statement.named_param_map) {
    uint16_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (number == 0) {
      raise(refuse(Condition::undefined_parameter,
                   "there is no parameter ${}; number parameters from $1 to $65535", name));
    }
    count = std::max(count, number);
  }
  return count;
}

/// DuckDB's grammar rejects `::pg_catalog.text`. Spaces keep the positions of all that follows.
void blank_type_schemas(std::string& text) {
  if (!text.contains("pg_catalog")) return;
  Lexer lexer(text);
  Token before;
  Token schema;
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    const bool follows_cast =
        before.is("as") || (before.is(":") && before.text.data() > text.data() &&
                            *std::prev(before.text.data()) == ':');
    if (follows_cast && schema.is("pg_catalog") && token.is(".")) {
      std::fill_n(text.begin() + (schema.text.data() - text.data()),
                  token.text.end() - schema.text.begin(), ' ');
    }
    before = std::exchange(schema, token);
  }
}

}  // namespace

void respell_for_parser(std::string& text) {
  // The parser would do this itself, and its positions would then refer to a text of its own.
  if (std::string plain; duckdb::Parser::StripUnicodeSpaces(text, plain)) text = std::move(plain);
  blank_type_schemas(text);
  blank_locking_clauses(text);
  respell_record_stars(text);
  respell_json_arrows(text);
  respell_jsonb_operators(text);
  blank_empty_selects(text);
  quote_reserved_words(text);
}

Outcome<Query> Query::parse(std::string text) {
  respell_for_parser(text);
  return catching(
      [&] {
        duckdb::Parser parser;
        parser.ParseQuery(text);
        if (parser.statements.size() != 1) {
          raise(refuse(Condition::syntax_error, "syntax error: expected one statement"));
        }
        duckdb::SQLStatement& tree = *parser.statements[0];
        TreeWalker().walk(tree);
        // With the text, DuckDB would quote it in each message. Clients do so from the position.
        tree.query.clear();
        const size_t parameter_count = count_parameters(tree);
        return Query{text, std::shared_ptr<duckdb::SQLStatement>(parser.statements[0].release()),
                     parameter_count};
      },
      text);
}

Outcome<void> check_utf8(std::string_view text) {
  if (duckdb::Value::StringIsValid(text.data(), text.size()) && !text.contains('\0')) return {};
  return refuse(Condition::character_not_in_repertoire,
                R"(invalid byte sequence for encoding "UTF8")");
}

}  // namespace weir::sql
