#include "sql_streams/dependent_groups.hpp"

#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/joinref.hpp>

#include "dialect/syntax.hpp"
#include "sql_streams/overloads.hpp"
#include "sql_streams/statement.hpp"

namespace weir::sql_streams {
namespace {

/// Every name that a query has, at any depth, without its qualifiers.
struct NamesUsed {
  void add(duckdb::QueryNode& query) {
    duckdb::ParsedExpressionIterator::EnumerateQueryNodeChildren(
        query, [&](sql::ExpressionSlot& root) { add(*root); });
  }

  void add(duckdb::ParsedExpression& expression) {
    has_star |= expression.GetExpressionClass() == duckdb::ExpressionClass::STAR;
    if (const auto* column = sql::as<duckdb::ColumnRefExpression>(expression)) {
      names.insert(column->column_names.begin(), column->column_names.end());
      if (!column->IsQualified()) bare_names.insert(column->GetColumnName());
    }
    if (auto* subquery = sql::as<duckdb::SubqueryExpression>(expression))
      add(*subquery->subquery->node);
    duckdb::ParsedExpressionIterator::EnumerateChildren(
        expression, [&](duckdb::ParsedExpression& child) { add(child); });
  }

  duckdb::case_insensitive_set_t names;
  duckdb::case_insensitive_set_t bare_names;
  bool has_star = false;
};

bool groups_by(duckdb::SelectNode& select, const std::string& table, const std::string& name) {
  return std::ranges::any_of(select.groups.group_expressions, [&](sql::ExpressionSlot& written) {
    duckdb::ParsedExpression* group = written.get();
    if (const auto* place = sql::as<duckdb::ConstantExpression>(*group);
        place != nullptr && place->value.type() == duckdb::LogicalType::INTEGER &&
        !place->value.IsNull()) {
      const size_t count = place->value.GetValue<int32_t>();
      if (count == 0 || count > select.select_list.size()) return false;
      for (size_t item = 0; item < count; ++item) {
        group = select.select_list[item].get();
        if (group->GetExpressionClass() == duckdb::ExpressionClass::STAR) return false;
      }
    }
    const auto* column = sql::as<duckdb::ColumnRefExpression>(*group);
    return column != nullptr && sql::equal_ignoring_case(column->GetColumnName(), name) &&
           (!column->IsQualified() ||
            sql::equal_ignoring_case(column->column_names.end()[-2], table));
  });
}

class GroupExtender final : public sql::TreeWalker {
 public:
  explicit GroupExtender(duckdb::ClientContext& context) : context_(context) {}

 private:
  void leave_query(duckdb::QueryNode& query) override {
    auto* const select = dynamic_cast<duckdb::SelectNode*>(&query);
    if (select != nullptr && select->groups.grouping_sets.size() == 1)
      extend(*select, *select->from_table);
  }

  [[nodiscard]] tables::TableHandle find_table(const duckdb::BaseTableRef& name) const {
    const TableNames names = Statement::current(context_)->names();
    for (const std::string& written :
         name.schema_name.empty() ? search_path_of(context_) : std::vector{name.schema_name}) {
      const std::string schema = names.find_schema(written).value_or(written);
      if (tables::TableHandle table = names.find_keyed(schema, name.table_name)) return table;
      if (names.find_table(schema, name.table_name) || names.find_view(schema, name.table_name))
        break;
    }
    return nullptr;
  }

  void extend(duckdb::SelectNode& select, const duckdb::TableRef& source) {
    if (const auto* join = dynamic_cast<const duckdb::JoinRef*>(&source)) {
      extend(select, *join->left);
      if (join->type != duckdb::JoinType::SEMI && join->type != duckdb::JoinType::ANTI)
        extend(select, *join->right);
      return;
    }
    const auto* base = dynamic_cast<const duckdb::BaseTableRef*>(&source);
    if (base == nullptr || !source.column_name_alias.empty() || names_with_query(source)) return;
    const tables::TableHandle table = find_table(*base);
    const std::string& alias = source.alias.empty() ? base->table_name : source.alias;
    const auto is_grouped = [&](const tables::Index::Part& part) {
      return groups_by(select, alias, table->columns[part.column.value()].name);
    };
    if (!table || table->has_hidden_key || table->indexes.empty() ||
        !std::ranges::all_of(table->indexes.front().parts, is_grouped))
      return;
    NamesUsed used;
    used.add(select);
    const bool uses_all = used.has_star || used.bare_names.contains(alias);
    for (const tables::Column& column : table->columns) {
      if ((!uses_all && !used.names.contains(column.name)) || groups_by(select, alias, column.name))
        continue;
      select.groups.grouping_sets.front().insert(select.groups.group_expressions.size());
      select.groups.group_expressions.push_back(
          duckdb::make_uniq<duckdb::ColumnRefExpression>(column.name, alias));
    }
  }

  duckdb::ClientContext& context_;
};

}  // namespace

void group_by_dependent_columns(duckdb::ClientContext& context, duckdb::SQLStatement& statement) {
  GroupExtender(context).walk(statement);
}

}  // namespace weir::sql_streams
