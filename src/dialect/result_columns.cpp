#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/joinref.hpp>

#include "dialect/conversion.hpp"
#include "dialect/pg_types.hpp"
#include "dialect/query.hpp"
#include "dialect/syntax.hpp"

namespace weir::sql {
namespace {

bool names_tables_only(const duckdb::TableRef& table) {
  if (table.type != duckdb::TableReferenceType::JOIN) {
    return table.type == duckdb::TableReferenceType::BASE_TABLE;
  }
  const auto& join = table.Cast<duckdb::JoinRef>();
  return names_tables_only(*join.left) && names_tables_only(*join.right);
}

/// DuckDB has one type for all text, so only a cast can tell what a client should be sent.
void follow_cast(Column& column, const duckdb::CastExpression& cast, int32_t modifier,
                 std::string_view source) {
  const duckdb::TypeExpression* type = written_type(cast);
  if (type == nullptr) return;
  const duckdb::TypeExpression& element = element_type(*type);
  if (!element.GetChildren().empty()) column.modifier = modifier;
  if (element_of(column.type) != Type::text) return;
  Type named = tokens_at(element, source).next().is("name") ? Type::name : Type::text;
  if (is_varchar(element, source)) {
    named = Type::varchar;
    if (const auto length = declared_length(element)) column.modifier = *length + modifier_base;
  }
  column.type = is_array(column.type) ? array_of(named) : named;
}

}  // namespace

std::vector<Column> result_columns(const Query& query, const std::vector<std::string>& names,
                                   const std::vector<duckdb::LogicalType>& types) {
  const auto* statement = dynamic_cast<const duckdb::SelectStatement*>(query.tree.get());
  const auto* select =
      statement != nullptr ? dynamic_cast<duckdb::SelectNode*>(statement->node.get()) : nullptr;
  const bool is_listed = select != nullptr && select->select_list.size() == names.size();
  // A numeric parameter takes its precision from each value that it is given.
  const bool are_columns_fixed =
      query.parameter_count == 0 ||
      (select != nullptr && select->cte_map.map.empty() && names_tables_only(*select->from_table));
  std::vector<Column> columns;
  for (size_t index = 0; index < names.size(); ++index) {
    Column& column = columns.emplace_back(names[index], client_type(types[index]));
    const int32_t modifier = type_modifier(types[index]);
    using enum duckdb::ExpressionClass;
    const auto kind = is_listed ? select->select_list[index]->GetExpressionClass() : STAR;
    if (kind == CAST) {
      const auto& cast = select->select_list[index]->Cast<duckdb::CastExpression>();
      follow_cast(column, cast, modifier, query.text);
    } else if (are_columns_fixed && (kind == COLUMN_REF || kind == STAR)) {
      column.modifier = modifier;
    }
  }
  return columns;
}

}  // namespace weir::sql
