#include "dialect/set_functions.hpp"

#include <fmt/format.h>

#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "dialect/catalog_tables.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/embedded_query.hpp"
#include "dialect/pg_catalog.hpp"
#include "dialect/syntax.hpp"
#include "dialect/token_reader.hpp"

namespace weir::sql {
namespace {

struct SetFunction {
  enum class Columns { named_for_function, value, key_and_value, listed };

  std::string_view name;
  const char* list_function;
  Columns columns;
};

const SetFunction* find_set_function(duckdb::ParsedExpression& expression) {
  using enum SetFunction::Columns;
  static constexpr SetFunction known[] = {
      {"generate_subscripts", "weir_subscripts", named_for_function},
      {"json_array_elements", "weir_jsonb_elements", value},
      {"json_array_elements_text", "weir_jsonb_element_texts", value},
      {"json_each_text", "weir_jsonb_member_texts", key_and_value},
      {"json_object_keys", "json_keys", named_for_function},
      {"json_to_record", "list_value", listed},
      {"json_to_recordset", "weir_jsonb_elements", listed},
      {"jsonb_array_elements", "weir_jsonb_elements", value},
      {"jsonb_array_elements_text", "weir_jsonb_element_texts", value},
      {"jsonb_each", "weir_jsonb_members", key_and_value},
      {"jsonb_each_text", "weir_jsonb_member_texts", key_and_value},
      {"jsonb_object_keys", "weir_jsonb_keys", named_for_function},
      {"jsonb_to_record", "list_value", listed},
      {"jsonb_to_recordset", "weir_jsonb_elements", listed},
      {"regexp_matches", "weir_matches", named_for_function},
      {"regexp_split_to_table", "regexp_split_to_array", named_for_function},
      {"string_to_table", "weir_string_to_array", named_for_function}};
  const auto* function = as<duckdb::FunctionExpression>(expression);
  if (function == nullptr || (!function->schema.empty() && function->schema != catalog_schema)) {
    return nullptr;
  }
  const auto* found = std::ranges::find(known, function->function_name, &SetFunction::name);
  return found != std::end(known) ? found : nullptr;
}

void unnest_call(ExpressionSlot& slot, const SetFunction& meaning) {
  auto& arguments = slot->Cast<duckdb::FunctionExpression>().children;
  replace(slot, call("unnest", duckdb::make_uniq<duckdb::FunctionExpression>(
                                   meaning.list_function, std::move(arguments))));
}

/// In PostgreSQL, `item` and `item.value` both mean the column of `jsonb_array_elements(x) item`. A
/// column has one name here, so it gets the one that the statement uses.
bool uses_as_column(std::string_view source, std::string_view alias) {
  size_t uses = 0;
  bool follows_point = false;
  for (TokenReader tokens(source); tokens.token().kind != Token::Kind::end;) {
    const Token token = tokens.advance();
    if (!std::exchange(follows_point, token.is(".")) && token.kind <= Token::Kind::quoted_name &&
        equal_ignoring_case(token.value(), alias)) {
      if (tokens.accept(".value")) return false;
      if (!tokens.token().is(".")) ++uses;
    }
  }
  return uses > 1;
}

void become_subquery(TableSlot& table, duckdb::unique_ptr<duckdb::SelectStatement> query) {
  if (table->Cast<duckdb::TableFunctionRef>().with_ordinality ==
      duckdb::OrdinalityType::WITH_ORDINALITY) {
    raise(refuse(Condition::feature_not_supported,
                 "WITH ORDINALITY is not supported for this function; use row_number()"));
  }
  auto rows = duckdb::make_uniq<duckdb::SubqueryRef>(std::move(query), table->alias);
  rows->column_name_alias = table->column_name_alias;
  table = std::move(rows);
}

/// Replaces `table`, a call of `unnest`, with `columns` of its rows, each of which is a `member`.
void select_from_rows(TableSlot& table, const std::string& columns) {
  auto query = parse_catalog_query("SELECT " + columns + " FROM unnest(NULL) t(member)");
  auto& from = query->node->Cast<duckdb::SelectNode>().from_table;
  from->Cast<duckdb::TableFunctionRef>().function =
      std::move(table->Cast<duckdb::TableFunctionRef>().function);
  become_subquery(table, std::move(query));
}

/// DuckDB's parser checks the list in `AS x(a int, b text)`, and then drops it.
std::string listed_columns(const duckdb::FunctionExpression& function, std::string_view source) {
  TokenReader tokens(source.substr(function.GetQueryLocation().GetIndex()));
  while (tokens.token().kind != Token::Kind::end && !tokens.accept("(")) tokens.advance();
  skip_balanced(tokens);
  tokens.accept(")");
  tokens.accept("as");
  if (!tokens.token().is("(")) tokens.advance();
  std::string columns;
  for (bool has_more = tokens.accept("("); has_more; has_more = tokens.accept(",")) {
    const std::string name = tokens.advance().value();
    const std::string_view type =
        skip_balanced(tokens, [](TokenReader ahead) { return ahead.token().is(","); });
    const bool is_json = type.contains('[') || to_lower(type).starts_with("json");
    if (!type.empty()) {
      const std::string field =
          fmt::format("weir_jsonb_step_text(member, {})", sql::quoted(name, '\''));
      const std::string json =
          fmt::format("nullif(weir_jsonb_step(member, {}), 'null')", sql::quoted(name, '\''));
      columns += fmt::format("CAST({} AS {}) AS {}, ", is_json ? json : field, type,
                             sql::quoted(name, '"'));
    }
  }
  if (!columns.empty()) return columns;
  raise(refuse(Condition::syntax_error,
               "{} needs a list of columns with their types, as in AS x(a int)",
               function.function_name));
}

}  // namespace

void unnest_series(duckdb::QueryNode& query) {
  if (query.type != duckdb::QueryNodeType::SELECT_NODE) return;
  for (ExpressionSlot& column : query.Cast<duckdb::SelectNode>().select_list) {
    ExpressionSlot* slot = &column;
    while (auto* cast = as<duckdb::CastExpression>(**slot)) slot = &cast->child;
    auto* function = as<duckdb::FunctionExpression>(**slot);
    if (function == nullptr || function->function_name != "generate_series" ||
        function->children.size() < 2) {
      continue;
    }
    unnest_call(*slot, {.list_function = "generate_series"});
  }
}

void adapt_set_function(ExpressionSlot& slot) {
  const SetFunction* meaning = find_set_function(*slot);
  if (meaning == nullptr || meaning->columns == SetFunction::Columns::listed) return;
  // Without the flag g, DuckDB's own meaning stands: whether there is a match.
  auto& function = slot->Cast<duckdb::FunctionExpression>();
  if (meaning->name == "regexp_matches" && !text_at(function, 2).contains('g')) return;
  unnest_call(slot, *meaning);
}

void adapt_set_function(TableSlot& table, std::string_view source) {
  if (table->type != duckdb::TableReferenceType::TABLE_FUNCTION) return;
  auto& reference = table->Cast<duckdb::TableFunctionRef>();
  auto* function = as<duckdb::FunctionExpression>(*reference.function);
  if (function != nullptr && function->function_name == "unnest" && function->children.size() > 1) {
    auto query = parse_catalog_query("SELECT NULL");
    auto& columns = query->node->Cast<duckdb::SelectNode>().select_list;
    columns.clear();
    for (ExpressionSlot& list : function->children)
      columns.push_back(call("unnest", std::move(list)));
    return become_subquery(table, std::move(query));
  }
  const SetFunction* meaning = find_set_function(*reference.function);
  if (meaning == nullptr) return;
  if (meaning->columns == SetFunction::Columns::listed) {
    const std::string columns = listed_columns(*function, source);
    unnest_call(reference.function, *meaning);
    return select_from_rows(table, columns);
  }
  unnest_call(reference.function, *meaning);
  const bool is_value = meaning->columns == SetFunction::Columns::value &&
                        (table->alias.empty() || !uses_as_column(source, table->alias));
  if (table->alias.empty()) table->alias = meaning->name;
  if (is_value && table->column_name_alias.empty()) table->column_name_alias = {"value"};
  if (meaning->columns == SetFunction::Columns::key_and_value) {
    select_from_rows(table, "member.key, member.value");
  }
}

}  // namespace weir::sql
