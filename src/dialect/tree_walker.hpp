#pragma once

#include <duckdb/parser/parsed_expression.hpp>
#include <duckdb/parser/query_node.hpp>
#include <duckdb/parser/sql_statement.hpp>
#include <duckdb/parser/tableref.hpp>

namespace weir::sql {

using ExpressionSlot = duckdb::unique_ptr<duckdb::ParsedExpression>;
using TableSlot = duckdb::unique_ptr<duckdb::TableRef>;

/// Visits every table and expression of a query, each after its children. DuckDB's own iterators
/// skip subqueries, DESCRIBE and parts of PIVOT. Any kind of node that is not known here, and so
/// any statement but a query or its EXPLAIN, raises a failure.
class TreeWalker {
 public:
  virtual ~TreeWalker() = default;

  void walk(duckdb::SQLStatement& statement);

 protected:
  /// Called before its children, for a query whose columns can be seen by name.
  virtual void enter_relation(duckdb::QueryNode& /*query*/) {}
  /// Called for every query, while its WITH queries are in scope.
  virtual void leave_query(duckdb::QueryNode& /*query*/) {}
  virtual void leave_table(TableSlot& /*table*/) {}
  virtual void leave_expression(ExpressionSlot& /*expression*/) {}

  /// Whether `table` names a WITH query that is in scope.
  [[nodiscard]] bool names_with_query(const duckdb::TableRef& table) const;

 private:
  void walk_relation(duckdb::QueryNode& query);
  void walk(duckdb::QueryNode& query);
  void walk(TableSlot& table);
  void walk(ExpressionSlot& expression);
  void walk(duckdb::vector<ExpressionSlot>& expressions);

  int depth_ = 0;
  std::vector<std::string> with_queries_;
};

}  // namespace weir::sql
