#include <duckdb/catalog/catalog.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/syntax.hpp"
#include "row_writes/write_tree.hpp"
#include "sql_streams/stream_target.hpp"

namespace weir::row_writes {
namespace {

using duckdb::ExpressionClass;
using sql::Condition;

bool is_aggregate(row_plans::Machine& machine, const duckdb::FunctionExpression& call) {
  if (call.is_operator) return false;
  duckdb::ClientContext& context = machine.context();
  const auto entry = duckdb::Catalog::GetSystemCatalog(context).GetEntry(
      context, DEFAULT_SCHEMA, {duckdb::CatalogType::SCALAR_FUNCTION_ENTRY, call.function_name},
      duckdb::OnEntryNotFound::RETURN_NULL);
  return entry && entry->type == duckdb::CatalogType::AGGREGATE_FUNCTION_ENTRY &&
         std::ranges::none_of(
             machine.transaction().definitions()->routines, [&](const auto& routine) {
               return sql::equal_ignoring_case(routine.second->name, call.function_name);
             });
}

void refuse_aggregates_in(row_plans::Machine& machine, const duckdb::ParsedExpression& expression,
                          std::string_view clause) {
  if (expression.GetExpressionClass() == ExpressionClass::WINDOW) {
    sql::raise(
        sql::refuse(Condition::windowing_error, "window functions are not allowed in {}", clause));
  }
  if (expression.GetExpressionClass() == ExpressionClass::FUNCTION &&
      is_aggregate(machine, expression.Cast<duckdb::FunctionExpression>())) {
    sql::raise(sql::refuse(Condition::grouping_error, "aggregate functions are not allowed in {}",
                           clause));
  }
  duckdb::ParsedExpressionIterator::EnumerateChildren(
      expression,
      [&](const duckdb::ParsedExpression& child) { refuse_aggregates_in(machine, child, clause); });
}

/// The parser makes a double of a number with an exponent, and loses digits that a numeric has room
/// for.
void keep_digits(sql::ExpressionSlot& item, const duckdb::LogicalType& column,
                 std::string_view text) {
  const auto* constant = sql::as<duckdb::ConstantExpression>(*item);
  if (column.id() != duckdb::LogicalTypeId::DECIMAL || constant == nullptr ||
      constant->value.type() != duckdb::LogicalType::DOUBLE) {
    return;
  }
  sql::Lexer tokens = sql::tokens_at(*item, text);
  sql::Token digits = tokens.next();
  while (digits.is("-") || digits.is("(")) digits = tokens.next();
  if (digits.kind != sql::Token::Kind::number) return;
  const std::string sign = constant->value.GetValue<double>() < 0 ? "-" : "";
  sql::replace(item, sql::text_constant(sign + std::string(digits.text)));
}

/// For a clause that reads a stand-in for the relation, which is in no schema.
void drop_schema(duckdb::ParsedExpression& expression, const row_plans::Relation& relation) {
  duckdb::ParsedExpressionIterator::VisitExpressionMutable<duckdb::ColumnRefExpression>(
      expression, [&](duckdb::ColumnRefExpression& column) {
        auto& names = column.column_names;
        if (names.size() == 3 && sql::equal_ignoring_case(names[0], relation.schema) &&
            sql::equal_ignoring_case(names[1], relation.name)) {
          names.erase_at(0);
        }
      });
}

}  // namespace

void WriteTree::refuse_aggregates(row_plans::Machine& machine) const {
  for (const Expressions& row : values) {
    for (const sql::ExpressionSlot& item : row) refuse_aggregates_in(machine, *item, "VALUES");
  }
  for (const SetItem& item : set) refuse_aggregates_in(machine, *item.value, "UPDATE");
  for (const sql::ExpressionSlot& item : returning)
    refuse_aggregates_in(machine, *item, "RETURNING");
}

void WriteTree::resolve(const row_plans::Relation& relation, std::string_view text) {
  if (!values.empty() && !values.front().empty()) {
    const std::vector<duckdb::LogicalType> types = given_types(relation);
    for (Expressions& row : values) {
      for (size_t place = 0; place < std::min(row.size(), types.size()); ++place)
        keep_digits(row[place], types[place], text);
    }
  }
  for (const sql::ExpressionSlot& item : returning) drop_schema(*item, relation);
  if (!relation.table) return;
  for (SetItem& item : set) {
    keep_digits(item.value, relation.columns[column_named(relation, item.column)].type.logical,
                text);
    if (verb == Verb::insert) drop_schema(*item.value, relation);
  }
  if (verb == Verb::insert && where) drop_schema(*where, relation);
}

std::vector<duckdb::LogicalType> WriteTree::given_types(const row_plans::Relation& relation) const {
  std::vector<duckdb::LogicalType> types;
  if (relation.target) {
    const auto written =
        sql::or_raise(sql::choose_columns(*relation.target, columns, std::nullopt));
    for (const sql::TargetColumn& column : written.columns) types.push_back(column.type);
  } else if (columns.empty()) {
    for (const tables::Column& column : relation.columns) types.push_back(column.type.logical);
  } else {
    for (const std::string& name : columns)
      types.push_back(relation.columns[column_named(relation, name)].type.logical);
  }
  return types;
}

size_t column_named(const row_plans::Relation& relation, const std::string& name) {
  const auto visible = std::span(relation.columns).first(relation.visible_count);
  const auto found = sql::find_named(visible, name);
  if (found != visible.end()) return found - visible.begin();
  sql::raise(sql::refuse(Condition::undefined_column,
                         R"(column "{:.249}" of relation "{}" does not exist)", name,
                         relation.name));
}

}  // namespace weir::row_writes
