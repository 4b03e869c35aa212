#include "sql/delete_statement.hpp"

#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/embedded_query.hpp"
#include "dialect/pg_catalog.hpp"
#include "sql/stream_grammar.hpp"
#include "sql/write_statement.hpp"

namespace weir::sql {
namespace {

/// Stops at the word that says what the statement does. Further on, `delete` may name a column.
void skip_definitions(TokenReader& tokens) {
  if (!tokens.token().is("with")) return;
  for (size_t depth = 0; tokens.token().kind != Token::Kind::end;) {
    const Token passed = tokens.advance();
    if (passed.is("(")) ++depth;
    if (!passed.is(")") || depth == 0) continue;
    if (--depth > 0) continue;
    const Token& next = tokens.token();
    if (!next.is(",") && !next.is("as") && !next.is("using")) return;
  }
}

bool at_returning(TokenReader ahead) { return ahead.token().is("returning"); }

bool ends_target(const Token& token) {
  return token.kind == Token::Kind::end || token.is("using") || token.is("where") ||
         token.is("returning");
}

/// DuckDB parses the statement as a query, which can have clauses that a DELETE cannot.
Outcome<void> check_clauses(const Query& source) {
  const duckdb::QueryNode& node = *source.tree->Cast<duckdb::SelectStatement>().node;
  const auto* select = dynamic_cast<const duckdb::SelectNode*>(&node);
  if (select != nullptr && select->modifiers.empty() && select->groups.grouping_sets.empty() &&
      select->aggregate_handling == duckdb::AggregateHandling::STANDARD_HANDLING &&
      !select->having && !select->qualify && !select->sample && select->select_list.size() == 1 &&
      select->select_list.front()->GetExpressionClass() == duckdb::ExpressionClass::STAR) {
    return {};
  }
  return std::unexpected(Failure{
      Condition::syntax_error, "syntax error: DELETE takes no clause but USING and WHERE",
      "To limit it, write WHERE (_partition, _offset) IN (SELECT _partition, _offset FROM ...)."});
}

/// In a query, such a name does not reach a stream that has it.
Outcome<void> check_not_system_table(const StreamName& name) {
  auto named = duckdb::make_uniq<duckdb::BaseTableRef>();
  named->schema_name = name.schema ? name.schema->text : "";
  named->table_name = name.table.text;
  TableSlot table = std::move(named);
  WEIR_TRY(catching([&] { expand_catalog_table(table); }));
  if (table->type == duckdb::TableReferenceType::BASE_TABLE) return {};
  return refuse(Condition::wrong_object_type, R"(cannot delete from "{}": it is a system table)",
                name.table.text);
}

/// Turns the text into that of a query, in which everything keeps its position.
class DeleteReader {
 public:
  explicit DeleteReader(std::string_view text) : text_(text), query_(text), tokens_(text) {}

  Outcome<Delete> read() {
    skip_definitions(tokens_);
    overwrite(tokens_.advance(), "");
    if (!tokens_.accept("from")) return tokens_.unexpected_token();
    WEIR_TRY(read_target());
    if (tokens_.token().is("using")) overwrite(tokens_.advance(), ",");
    if (tokens_.accept("where current of")) {
      return refuse(Condition::feature_not_supported, "WHERE CURRENT OF is not supported");
    }
    skip_balanced(tokens_, at_returning);
    if (at_returning(tokens_)) {
      return std::unexpected(Failure{Condition::feature_not_supported,
                                     "DELETE ... RETURNING is not supported",
                                     "SELECT the rows first, with the same condition."});
    }
    WEIR_TRY(expect_end(tokens_));
    WEIR_LET(source, Query::parse(std::move(query_)));
    WEIR_TRY(check_clauses(source));
    statement_.source = std::move(source);
    return std::move(statement_);
  }

 private:
  Outcome<void> read_target() {
    if (tokens_.token().is("only")) overwrite(tokens_.advance(), "");
    WEIR_LET(stream, read_stream_name(tokens_));
    WEIR_TRY(check_not_system_table(without_topic(stream)));
    statement_.stream = stream;
    statement_.alias = without_topic(stream).table.text;
    if (tokens_.token().is("*")) overwrite(tokens_.advance(), "");
    if (ends_target(tokens_.token())) return {};
    tokens_.accept("as");
    WEIR_LET(alias, read_name_part(tokens_));
    statement_.alias = alias.text;
    statement_.has_own_alias = true;
    if (!ends_target(tokens_.token())) return tokens_.unexpected_token();
    return {};
  }

  void overwrite(const Token& token, std::string replacement) {
    replacement.resize(token.text.size(), ' ');
    query_.replace(static_cast<size_t>(token.text.data() - text_.data()), replacement.size(),
                   replacement);
  }

  std::string_view text_;
  std::string query_;
  TokenReader tokens_;
  Delete statement_;
};

}  // namespace

bool is_delete(std::string_view text) {
  TokenReader tokens(text);
  skip_definitions(tokens);
  return tokens.token().is("delete");
}

Outcome<Delete> read_delete(std::string_view text) { return DeleteReader(text).read(); }

}  // namespace weir::sql
