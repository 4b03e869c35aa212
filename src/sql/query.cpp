#include "sql/query.hpp"

#include <charconv>
#include <duckdb/common/types/value.hpp>
#include <duckdb/parser/parser.hpp>

#include "sql/duckdb_errors.hpp"
#include "sql/tree_walker.hpp"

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

}  // namespace

Outcome<Query> Query::parse(std::string text) {
  // The parser would do this itself, and its positions would then refer to a text of its own.
  if (std::string plain; duckdb::Parser::StripUnicodeSpaces(text, plain)) text = std::move(plain);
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
