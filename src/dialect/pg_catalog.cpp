#include "dialect/pg_catalog.hpp"

#include <duckdb/parser/keyword_helper.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/showref.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "dialect/catalog_tables.hpp"
#include "dialect/conversion.hpp"
#include "dialect/dialect.hpp"
#include "dialect/syntax.hpp"

namespace weir::sql {
namespace {

/// DuckDB's SHOW TABLES keeps to the search path, which would hide every stream with a dot.
constexpr const char* all_tables =
    "SELECT if(schema_name = 'public', '', schema_name || '.') || name AS name "
    "FROM weir_catalog('relations') WHERE NOT is_builtin AND kind IN ('r', 'v', 'm') ORDER BY 1";

constexpr const char* all_keywords = R"(
    SELECT keyword_name word,
      upper(keyword_category[1])::"char" catcode, keyword_category catdesc
    FROM duckdb_keywords())";

/// PostgreSQL takes any function in FROM. These are the scalar ones that tools put there.
constexpr std::string_view scalars_in_from[] = {
    "current_database", "current_schema",        "current_schemas", "current_setting", "now",
    "parse_ident",      "regexp_split_to_array", "string_to_array", "version"};

void substitute(TableSlot& table, duckdb::unique_ptr<duckdb::SelectStatement> query,
                std::string_view name) {
  auto definition = duckdb::make_uniq<duckdb::SubqueryRef>(std::move(query));
  table->CopyProperties(*definition);
  if (definition->alias.empty()) definition->alias = name;
  definition->column_name_alias = table->column_name_alias;
  table = std::move(definition);
}

void expand_function(TableSlot& table) {
  ExpressionSlot& slot = table->Cast<duckdb::TableFunctionRef>().function;
  auto* function = as<duckdb::FunctionExpression>(*slot);
  if (function == nullptr) return;
  const std::string name = function->function_name;
  if (name == "pg_get_keywords") return substitute(table, parse_catalog_query(all_keywords), name);
  if (name == "pg_partition_ancestors") {
    auto none = parse_catalog_query("SELECT NULL::oid relid, NULL::int8 place WHERE false");
    return substitute(table, std::move(none), name);
  }
  if (name == "pg_available_extensions") {
    return substitute(table, parse_catalog_query("SELECT * FROM " + name), name);
  }
  const bool gives_records = name == "_pg_expandarray";
  if (!gives_records && !std::ranges::contains(scalars_in_from, name)) return;
  function->schema.clear();
  auto query = parse_catalog_query(gives_records ? "SELECT unnest(item) FROM (SELECT NULL AS item)"
                                                 : "SELECT NULL");
  auto* select = &query->node->Cast<duckdb::SelectNode>();
  if (gives_records) {
    select =
        &select->from_table->Cast<duckdb::SubqueryRef>().subquery->node->Cast<duckdb::SelectNode>();
  }
  slot->SetAlias(gives_records ? "item" : table->alias.empty() ? name : table->alias);
  select->select_list[0] = std::move(slot);
  substitute(table, std::move(query), name);
}

void expand_name(TableSlot& table) {
  const auto& named = table->Cast<duckdb::BaseTableRef>();
  if (!named.catalog_name.empty() && (named.catalog_name != "weir" || named.schema_name.empty())) {
    return;
  }
  const std::string schema =
      named.schema_name.empty() ? std::string(catalog_schema) : to_lower(named.schema_name);
  const std::string name = to_lower(named.table_name);
  for (const CatalogTable& known : catalog_tables()) {
    if (known.name == name && known.schema == schema) {
      return substitute(table, parse_catalog_query(known.query()), name);
    }
  }
}

/// The catalog has its vectors as text. If `slot` names one, it becomes a list.
bool read_as_list(ExpressionSlot& slot, std::string_view source) {
  // JDBC calls one `i_indoption`.
  constexpr std::string_view vectors[] = {"indclass",  "indcollation", "indkey",
                                          "indoption", "i_indoption",  "proargtypes"};
  const auto* column = as<duckdb::ColumnRefExpression>(*slot);
  if (column == nullptr || !std::ranges::contains(vectors, to_lower(column->GetColumnName())) ||
      !(to_lower(source).contains("pg_index") || to_lower(source).contains("pg_proc"))) {
    return false;
  }
  slot = call("weir_vector", std::move(slot));
  return true;
}

ExpressionSlot moved_by(ExpressionSlot place, int32_t steps) {
  return call("+", std::move(place), duckdb::make_uniq<duckdb::ConstantExpression>(steps));
}

/// A vector's places count from zero.
void adapt_vector_call(ExpressionSlot& slot, std::string_view source) {
  auto& function = slot->Cast<duckdb::FunctionExpression>();
  const std::string& name = function.function_name;
  const bool gives_place = name == "generate_subscripts" || name == "array_position" ||
                           name == "array_lower" || name == "array_upper";
  const bool takes_list = gives_place || name == "unnest" || name == "_pg_expandarray" ||
                          name == "cardinality" || name.starts_with("array_");
  if (!takes_list || name == "array_agg" || function.children.empty()) return;
  if (!read_as_list(function.children.front(), source) || !gives_place) return;
  ExpressionSlot place = function.Copy();
  place->ClearAlias();
  replace(slot, moved_by(std::move(place), -1));
}

void adapt_catalog_cast(ExpressionSlot& slot, duckdb::CastExpression& cast,
                        std::string_view source) {
  const duckdb::TypeExpression* written = written_type(cast);
  if (written == nullptr) return;
  const duckdb::TypeExpression& element = element_type(*written);
  if (&element != written) read_as_list(cast.child, source);
  const Token name = tokens_at(element, source).next();
  auto* const inner = as<duckdb::FunctionExpression>(*cast.child);
  if (name.is("oid") && inner != nullptr && inner->function_name == "weir_regproc") {
    ExpressionSlot text = cast_to(duckdb::LogicalType::VARCHAR, std::move(inner->children.front()));
    cast.child = cast_to(named_type("regprocedure"), std::move(text));
  }
  if (name.is("regproc")) {
    replace(slot, call("weir_regproc", std::move(cast.child)));
  } else if (const auto type = catalog_type(name)) {
    cast.cast_type = &element == written ? *type : duckdb::LogicalType::LIST(*type);
  }
}

}  // namespace

std::string quote_identifier(const std::string& name) {
  using enum duckdb::KeywordCategory;
  const auto keyword = duckdb::KeywordHelper::KeywordCategoryType(name);
  const bool is_plain =
      !name.empty() && (name[0] < '0' || name[0] > '9') &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789") == std::string::npos &&
      (keyword == KEYWORD_NONE || keyword == KEYWORD_UNRESERVED);
  return is_plain ? name : sql::quoted(name, '"');
}

duckdb::LogicalType named_type(const std::string& name) {
  duckdb::LogicalType type = oid_type();
  type.SetAlias(name);
  return type;
}

std::optional<duckdb::LogicalType> catalog_type(const Token& name) {
  const std::string written = name.value();
  if (written == "oid") return oid_type();
  if (written == "name") return duckdb::LogicalType::VARCHAR;
  if (written == "char" && name.kind == Token::Kind::quoted_name) return character_type();
  if (written == "regclass" || written == "regtype" || written == "regnamespace" ||
      written == "regprocedure") {
    return named_type(written);
  }
  return std::nullopt;
}

std::optional<WrittenName> read_relation_name(std::string_view text) {
  std::vector<std::string> parts;
  Lexer lexer(text);
  Token token;
  do {
    token = lexer.next();
    if (token.kind > Token::Kind::quoted_name) return std::nullopt;
    parts.push_back(token.kind == Token::Kind::word ? std::string(token.text) : token.value());
    token = lexer.next();
  } while (token.is(".") && parts.size() < 3);
  if (token.kind != Token::Kind::end || (parts.size() == 3 && parts[0] != "weir")) {
    return std::nullopt;
  }
  if (parts.size() == 1) return WrittenName{std::nullopt, parts.back()};
  return WrittenName{parts[parts.size() - 2], parts.back()};
}

duckdb::unique_ptr<duckdb::SelectStatement> parse_catalog_query(const std::string& text) {
  duckdb::Parser parser;
  parser.ParseQuery(text);
  // These need no change, and call functions that clients can reach only by their tables.
  if (!text.starts_with("SELECT * FROM weir_")) adapt(*parser.statements[0], text);
  return duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(
      std::move(parser.statements[0]));
}

void expand_catalog_table(TableSlot& table) {
  if (table->type == duckdb::TableReferenceType::BASE_TABLE) {
    expand_name(table);
  } else if (table->type == duckdb::TableReferenceType::TABLE_FUNCTION) {
    expand_function(table);
  } else if (table->type == duckdb::TableReferenceType::SHOW_REF &&
             to_lower(table->Cast<duckdb::ShowRef>().table_name) == "\"tables\"") {
    substitute(table, parse_catalog_query(all_tables), "tables");
  }
}

void adapt_catalog_reference(ExpressionSlot& expression, std::string_view source) {
  if (auto* function = as<duckdb::FunctionExpression>(*expression)) {
    if (function->schema == catalog_schema || function->schema == standard_schema) {
      function->schema.clear();
    }
    adapt_vector_call(expression, source);
  } else if (expression->GetExpressionType() == duckdb::ExpressionType::ARRAY_EXTRACT) {
    auto& operands = expression->Cast<duckdb::OperatorExpression>().children;
    if (read_as_list(operands[0], source)) operands[1] = moved_by(std::move(operands[1]), 1);
  } else if (auto* column = as<duckdb::ColumnRefExpression>(*expression)) {
    // Its table has become a subquery, which has no schema.
    auto& names = column->column_names;
    if (names.size() > 2 && (names[0] == catalog_schema || names[0] == standard_schema)) {
      names.erase(names.begin());
    }
  } else if (auto* collate = as<duckdb::CollateExpression>(*expression)) {
    std::string_view name = collate->collation;
    if (name.starts_with("pg_catalog.")) name.remove_prefix(catalog_schema.size() + 1);
    if (name == "default" || name == "C" || name == "POSIX") {
      replace(expression, std::move(collate->child));
    }
  } else if (auto* cast = as<duckdb::CastExpression>(*expression)) {
    adapt_catalog_cast(expression, *cast, source);
  }
}

}  // namespace weir::sql
