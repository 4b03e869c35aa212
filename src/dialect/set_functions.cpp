#include "dialect/set_functions.hpp"

#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "dialect/catalog_tables.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/pg_catalog.hpp"
#include "dialect/syntax.hpp"
#include "dialect/token_reader.hpp"

namespace weir::sql {
namespace {

struct SetFunction {
  enum class Columns { named_for_function, value, key_and_value };

  std::string_view name;
  const char* list_function;
  Columns columns;
};

const SetFunction* find_set_function(duckdb::ParsedExpression& expression) {
  using enum SetFunction::Columns;
  static constexpr SetFunction known[] = {
      {"json_array_elements", "weir_jsonb_elements", value},
      {"json_array_elements_text", "weir_jsonb_element_texts", value},
      {"json_each_text", "weir_jsonb_member_texts", key_and_value},
      {"json_object_keys", "json_keys", named_for_function},
      {"jsonb_array_elements", "weir_jsonb_elements", value},
      {"jsonb_array_elements_text", "weir_jsonb_element_texts", value},
      {"jsonb_each", "weir_jsonb_members", key_and_value},
      {"jsonb_each_text", "weir_jsonb_member_texts", key_and_value},
      {"jsonb_object_keys", "weir_jsonb_keys", named_for_function},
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

}  // namespace

void adapt_set_function(ExpressionSlot& slot) {
  if (const SetFunction* meaning = find_set_function(*slot)) unnest_call(slot, *meaning);
}

void adapt_set_function(TableSlot& table, std::string_view source) {
  if (table->type != duckdb::TableReferenceType::TABLE_FUNCTION) return;
  auto& reference = table->Cast<duckdb::TableFunctionRef>();
  const SetFunction* meaning = find_set_function(*reference.function);
  if (meaning == nullptr) return;
  unnest_call(reference.function, *meaning);
  const bool is_value = meaning->columns == SetFunction::Columns::value &&
                        (table->alias.empty() || !uses_as_column(source, table->alias));
  if (table->alias.empty()) table->alias = meaning->name;
  if (is_value && table->column_name_alias.empty()) table->column_name_alias = {"value"};
  if (meaning->columns != SetFunction::Columns::key_and_value) return;
  if (reference.with_ordinality == duckdb::OrdinalityType::WITH_ORDINALITY) {
    raise(refuse(Condition::feature_not_supported, "{} WITH ORDINALITY is not supported",
                 meaning->name));
  }
  auto query = parse_catalog_query("SELECT member.key, member.value FROM unnest(NULL) t(member)");
  auto& from = query->node->Cast<duckdb::SelectNode>().from_table;
  from->Cast<duckdb::TableFunctionRef>().function = std::move(reference.function);
  auto members = duckdb::make_uniq<duckdb::SubqueryRef>(std::move(query), table->alias);
  members->column_name_alias = table->column_name_alias;
  table = std::move(members);
}

}  // namespace weir::sql
