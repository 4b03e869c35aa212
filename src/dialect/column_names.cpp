#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>

#include "dialect/dialect.hpp"
#include "dialect/syntax.hpp"

namespace weir::sql {
namespace {

using duckdb::ExpressionType;
using duckdb::ParsedExpression;

/// What DuckDB's parser calls types and functions, and what PostgreSQL does.
constexpr std::pair<std::string_view, std::string_view> postgres_names[] = {
    {"boolean", "bool"},
    {"smallint", "int2"},
    {"integer", "int4"},
    {"bigint", "int8"},
    {"float", "float4"},
    {"double", "float8"},
    {"decimal", "numeric"},
    {"blob", "bytea"},
    {"time with time zone", "timetz"},
    {"timestamp with time zone", "timestamptz"},
    {"count_star", "count"},
    {"list_value", "array"},
    {"trim", "btrim"}};

std::string postgres_name(std::string_view name) {
  std::string lowered = to_lower(name);
  for (const auto& [ours, theirs] : postgres_names) {
    if (ours == lowered) return std::string(theirs);
  }
  return lowered;
}

struct Name {
  std::string text = "?column?";
  /// A cast takes a firm name from its operand, and otherwise is named for its type.
  bool is_firm = false;
};

Name name_of(ParsedExpression& expression, std::string_view source);

Name name_of_function(duckdb::FunctionExpression& function, std::string_view source) {
  const Token token = tokens_at(function, source).next();
  if (function.is_operator || function.function_name == "regexp_full_match") {
    return token.is(function.function_name) && token.kind == Token::Kind::word
               ? Name{function.function_name, true}
               : Name{};
  }
  if (function.function_name == "array_extract") return name_of(*function.children[0], source);
  if (token.is("extract")) return {"extract", true};
  if (token.is("interval")) return {"interval"};
  return {postgres_name(function.function_name), true};
}

Name name_of_cast(duckdb::CastExpression& cast, std::string_view source) {
  Name name = name_of(*cast.child, source);
  if (name.is_firm) return name;
  const duckdb::TypeExpression* type = written_type(cast);
  if (type == nullptr)
    return {cast.cast_type == duckdb::LogicalType::INTERVAL ? "interval" : name.text};
  // TRUE and FALSE are casts to the parser.
  if (type->GetTypeName() == "BOOLEAN" && !type->GetQueryLocation().IsValid()) return {};
  if (Lexer tokens = tokens_at(*type, source);
      tokens.next().is("float") && !tokens.next().is("(")) {
    return {"float8"};
  }
  if (type->GetTypeName() != "VARCHAR") return {postgres_name(type->GetTypeName())};
  return {tokens_at(*type, source).next().is("text") ? "text" : "varchar"};
}

Name name_of_subquery(duckdb::SubqueryExpression& subquery, std::string_view source) {
  if (subquery.subquery_type == duckdb::SubqueryType::EXISTS) return {"exists", true};
  if (tokens_at(subquery, source).next().is("array")) return {"array", true};
  duckdb::QueryNode& query = *subquery.subquery->node;
  if (subquery.subquery_type != duckdb::SubqueryType::SCALAR ||
      query.type != duckdb::QueryNodeType::SELECT_NODE) {
    return {};
  }
  ParsedExpression& column = *query.Cast<duckdb::SelectNode>().select_list[0];
  return {column.HasAlias() ? column.GetAlias() : name_of(column, source).text, true};
}

Name name_of(ParsedExpression& expression, std::string_view source) {
  if (auto* column = as<duckdb::ColumnRefExpression>(expression)) {
    return {column->GetColumnName(), true};
  }
  if (auto* function = as<duckdb::FunctionExpression>(expression)) {
    return name_of_function(*function, source);
  }
  if (auto* window = as<duckdb::WindowExpression>(expression)) {
    return {postgres_name(window->function_name), true};
  }
  if (auto* cast = as<duckdb::CastExpression>(expression)) return name_of_cast(*cast, source);
  if (auto* subquery = as<duckdb::SubqueryExpression>(expression)) {
    return name_of_subquery(*subquery, source);
  }
  if (auto* collation = as<duckdb::CollateExpression>(expression)) {
    return name_of(*collation->child, source);
  }
  if (auto* choice = as<duckdb::CaseExpression>(expression)) {
    const Name otherwise = name_of(*choice->else_expr, source);
    return otherwise.is_firm ? otherwise : Name{"case"};
  }
  auto* operation = as<duckdb::OperatorExpression>(expression);
  switch (expression.GetExpressionType()) {
    case ExpressionType::OPERATOR_COALESCE:
      return {"coalesce", true};
    case ExpressionType::ARRAY_CONSTRUCTOR:
      return {"array", true};
    case ExpressionType::GROUPING_FUNCTION:
      return {"grouping", true};
    case ExpressionType::ARRAY_EXTRACT:
    case ExpressionType::ARRAY_SLICE:
      return name_of(*operation->children[0], source);
    case ExpressionType::STRUCT_EXTRACT:
      return {operation->children[1]->Cast<duckdb::ConstantExpression>().value.ToString(), true};
    default:
      return {};
  }
}

/// Whether the expression can expand to several columns, which the binder names.
bool has_star(const ParsedExpression& expression) {
  bool found = false;
  duckdb::ParsedExpressionIterator::VisitExpressionClass(
      expression, duckdb::ExpressionClass::STAR, [&](const ParsedExpression&) { found = true; });
  return found;
}

bool reads_own_alias(const ParsedExpression& expression) {
  bool found = false;
  duckdb::ParsedExpressionIterator::VisitExpression<duckdb::ColumnRefExpression>(
      expression, [&](const duckdb::ColumnRefExpression& column) {
        found |= !column.IsQualified() && column.GetColumnName() == expression.GetAlias();
      });
  return found;
}

}  // namespace

void name_columns(duckdb::QueryNode& query, std::string_view source) {
  if (query.type != duckdb::QueryNodeType::SELECT_NODE) return;
  for (ExpressionSlot& column : query.Cast<duckdb::SelectNode>().select_list) {
    const auto kind = column->GetExpressionClass();
    if (column->HasAlias() || kind == duckdb::ExpressionClass::COLUMN_REF ||
        kind == duckdb::ExpressionClass::POSITIONAL_REFERENCE || has_star(*column)) {
      continue;
    }
    column->SetAlias(name_of(*column, source).text);
  }
}

void lift_self_aliases(duckdb::TableRef& subquery) {
  duckdb::QueryNode& query = *subquery.Cast<duckdb::SubqueryRef>().subquery->node;
  if (query.type != duckdb::QueryNodeType::SELECT_NODE) return;
  auto& select = query.Cast<duckdb::SelectNode>();
  // With a table of its own, the subquery may use the alias in its other clauses.
  if (select.from_table->type != duckdb::TableReferenceType::EMPTY_FROM) return;
  auto& names = subquery.column_name_alias;
  for (size_t index = 0; index < select.select_list.size(); ++index) {
    if (!reads_own_alias(*select.select_list[index])) continue;
    while (names.size() <= index) names.push_back(select.select_list[names.size()]->GetName());
    select.select_list[index]->ClearAlias();
  }
}

}  // namespace weir::sql
