#include "dialect/outer_rows.hpp"

#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/joinref.hpp>
#include <duckdb/planner/expression/list.hpp>

#include "dialect/bound_amendments.hpp"
#include "dialect/syntax.hpp"
#include "dialect/value_functions.hpp"

namespace weir::sql {
namespace {

constexpr const char* outer_row_function = "weir_outer_row";

void add_outer_names(const duckdb::TableRef& table, bool is_outer,
                     duckdb::case_insensitive_set_t& names) {
  if (const auto* join = dynamic_cast<const duckdb::JoinRef*>(&table)) {
    add_outer_names(*join->left, is_outer || duckdb::IsRightOuterJoin(join->type), names);
    add_outer_names(*join->right, is_outer || duckdb::IsLeftOuterJoin(join->type), names);
  } else if (is_outer) {
    const auto* base = dynamic_cast<const duckdb::BaseTableRef*>(&table);
    names.insert(base != nullptr && table.alias.empty() ? base->table_name : table.alias);
  }
}

void mark_names(ExpressionSlot& slot, const duckdb::case_insensitive_set_t& names) {
  if (auto* lambda = as<duckdb::LambdaExpression>(*slot)) return mark_names(lambda->expr, names);
  const auto* column = as<duckdb::ColumnRefExpression>(*slot);
  if (column == nullptr) {
    duckdb::ParsedExpressionIterator::EnumerateChildren(
        *slot, [&](ExpressionSlot& child) { mark_names(child, names); });
  } else if (!column->IsQualified() && names.contains(column->GetColumnName())) {
    ExpressionSlot row = slot->Copy();
    row->ClearAlias();
    replace(slot, call(outer_row_function, std::move(row)));
  }
}

/// The name may also be that of a column.
BoundSlot bind_outer_row(duckdb::FunctionBindExpressionInput& input) {
  BoundSlot row = std::move(input.children[0]);
  const auto* pack = dynamic_cast<const duckdb::BoundFunctionExpression*>(row.get());
  if (pack == nullptr || pack->function.name != "struct_pack") return row;
  auto is_absent = duckdb::make_uniq<duckdb::BoundConjunctionExpression>(
      duckdb::ExpressionType::CONJUNCTION_AND);
  is_absent->children.push_back(
      duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value::BOOLEAN(true)));
  for (const BoundSlot& field : pack->children) {
    auto is_null = duckdb::make_uniq<duckdb::BoundOperatorExpression>(
        duckdb::ExpressionType::OPERATOR_IS_NULL, duckdb::LogicalType::BOOLEAN);
    is_null->children.push_back(field->Copy());
    is_absent->children.push_back(std::move(is_null));
  }
  auto null = duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value(row->return_type));
  return duckdb::make_uniq<duckdb::BoundCaseExpression>(std::move(is_absent), std::move(null),
                                                        std::move(row));
}

}  // namespace

void mark_outer_rows(duckdb::QueryNode& query) {
  auto* const select = dynamic_cast<duckdb::SelectNode*>(&query);
  if (select == nullptr) return;
  duckdb::case_insensitive_set_t names;
  add_outer_names(*select->from_table, false, names);
  if (names.empty()) return;
  for (ExpressionSlot& item : select->select_list) {
    const auto* column = as<duckdb::ColumnRefExpression>(*item);
    if (column != nullptr && names.contains(column->GetColumnName()))
      item->SetAlias(item->GetName());
    mark_names(item, names);
  }
  for (ExpressionSlot* clause : {&select->where_clause, &select->having}) {
    if (*clause) mark_names(*clause, names);
  }
}

void install_outer_rows(const SystemCatalog& catalog) {
  add_dispatcher(catalog, outer_row_function, bind_outer_row);
}

}  // namespace weir::sql
