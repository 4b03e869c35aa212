#include "dialect/tree_walker.hpp"

#include <algorithm>
#include <duckdb/parser/expression/subquery_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/query_node/list.hpp>
#include <duckdb/parser/statement/explain_statement.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/list.hpp>

#include "dialect/duckdb_errors.hpp"

namespace weir::sql {
namespace {

/// DuckDB's time to bind nested calls grows with the cube of their depth, and cannot be cancelled.
constexpr int max_expression_depth = 256;

[[noreturn]] void unsupported(std::string_view what) {
  raise(refuse(Condition::feature_not_supported, "{} is not supported", what));
}

}  // namespace

void TreeWalker::walk(duckdb::SQLStatement& statement) {
  switch (statement.type) {
    case duckdb::StatementType::SELECT_STATEMENT:
      return walk_relation(*statement.Cast<duckdb::SelectStatement>().node);
    case duckdb::StatementType::EXPLAIN_STATEMENT:
      return walk(*statement.Cast<duckdb::ExplainStatement>().stmt);
    case duckdb::StatementType::MULTI_STATEMENT:
      unsupported("PIVOT without a list of values after IN");
    default:
      raise(refuse(Condition::feature_not_supported, "{} is not supported here: only a query is",
                   duckdb::StatementTypeToString(statement.type)));
  }
}

void TreeWalker::walk_relation(duckdb::QueryNode& query) {
  enter_relation(query);
  walk(query);
}

void TreeWalker::walk(duckdb::QueryNode& query) {
  const size_t outer_names = with_queries_.size();
  for (auto& [name, definition] : query.cte_map.map) {
    walk_relation(*definition->query->node);
    walk(definition->key_targets);
    with_queries_.push_back(name);
  }
  switch (query.type) {
    case duckdb::QueryNodeType::SELECT_NODE: {
      auto& select = query.Cast<duckdb::SelectNode>();
      walk(select.from_table);
      walk(select.select_list);
      walk(select.groups.group_expressions);
      for (auto* clause : {&select.where_clause, &select.having, &select.qualify}) walk(*clause);
      break;
    }
    case duckdb::QueryNodeType::SET_OPERATION_NODE:
      for (auto& child : query.Cast<duckdb::SetOperationNode>().children) walk_relation(*child);
      break;
    case duckdb::QueryNodeType::RECURSIVE_CTE_NODE: {
      auto& recursion = query.Cast<duckdb::RecursiveCTENode>();
      walk_relation(*recursion.left);
      with_queries_.push_back(recursion.ctename);
      walk(*recursion.right);
      walk(recursion.key_targets);
      break;
    }
    default:
      unsupported("this kind of query");
  }
  duckdb::ParsedExpressionIterator::EnumerateQueryNodeModifiers(
      query, [this](ExpressionSlot& expression) { walk(expression); });
  leave_query(query);
  with_queries_.resize(outer_names);
}

bool TreeWalker::names_with_query(const duckdb::TableRef& table) const {
  if (table.type != duckdb::TableReferenceType::BASE_TABLE) return false;
  const auto& named = table.Cast<duckdb::BaseTableRef>();
  return named.schema_name.empty() && std::ranges::any_of(with_queries_, [&](const auto& name) {
           return duckdb::StringUtil::CIEquals(name, named.table_name);
         });
}

void TreeWalker::walk(TableSlot& table) {
  switch (table->type) {
    using enum duckdb::TableReferenceType;
    case EMPTY_FROM:
      break;
    case BASE_TABLE:
      if (table->Cast<duckdb::BaseTableRef>().at_clause) unsupported("AT");
      break;
    case SUBQUERY:
      walk_relation(*table->Cast<duckdb::SubqueryRef>().subquery->node);
      break;
    case EXPRESSION_LIST:
      for (auto& row : table->Cast<duckdb::ExpressionListRef>().values) walk(row);
      break;
    case JOIN: {
      auto& join = table->Cast<duckdb::JoinRef>();
      walk(join.left);
      walk(join.right);
      walk(join.condition);
      break;
    }
    case TABLE_FUNCTION: {
      auto& call = table->Cast<duckdb::TableFunctionRef>();
      duckdb::ParsedExpressionIterator::EnumerateChildren(
          *call.function, [this](ExpressionSlot& argument) { walk(argument); });
      if (call.subquery) walk_relation(*call.subquery->node);
      break;
    }
    case SHOW_REF:
      if (auto& query = table->Cast<duckdb::ShowRef>().query) walk_relation(*query);
      break;
    case PIVOT: {
      auto& pivot = table->Cast<duckdb::PivotRef>();
      walk(pivot.source);
      walk(pivot.aggregates);
      for (duckdb::PivotColumn& column : pivot.pivots) {
        walk(column.pivot_expressions);
        for (duckdb::PivotColumnEntry& entry : column.entries) walk(entry.expr);
        if (column.subquery) walk(*column.subquery);
      }
      break;
    }
    default:
      unsupported("this kind of table");
  }
  leave_table(table);
}

void TreeWalker::walk(ExpressionSlot& expression) {
  if (!expression) return;
  if (++depth_ > max_expression_depth) {
    raise(refuse(Condition::statement_too_complex, "expressions can be nested {} deep at most",
                 max_expression_depth));
  }
  duckdb::ParsedExpressionIterator::EnumerateChildren(
      *expression, [this](ExpressionSlot& child) { walk(child); });
  if (expression->GetExpressionClass() == duckdb::ExpressionClass::SUBQUERY) {
    walk(*expression->Cast<duckdb::SubqueryExpression>().subquery->node);
  }
  --depth_;
  leave_expression(expression);
}

void TreeWalker::walk(duckdb::vector<ExpressionSlot>& expressions) {
  for (ExpressionSlot& expression : expressions) walk(expression);
}

}  // namespace weir::sql
