#pragma once

#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>

#include "dialect/tree_walker.hpp"
#include "row_plans/relation.hpp"
#include "row_writes/outline.hpp"

namespace weir::row_writes {

using Expressions = duckdb::vector<sql::ExpressionSlot>;
using SelectPointer = duckdb::unique_ptr<duckdb::SelectStatement>;

/// Each join is a level of recursion.
constexpr size_t max_joined_tables = 250;

struct SetItem {
  std::string column;
  sql::ExpressionSlot value;
};

/// An INSERT, an UPDATE or a DELETE, taken apart. Failures are raised.
struct WriteTree {
  /// `text` has been respelt for the parser, and has no write within its WITH.
  [[nodiscard]] static WriteTree parse(const std::string& text);

  /// Mends what the parser could not get right without knowing the relation.
  void resolve(const row_plans::Relation& relation, std::string_view text);
  /// Those of the columns that an INSERT's values go to. There may be more than values.
  [[nodiscard]] std::vector<duckdb::LogicalType> given_types(
      const row_plans::Relation& relation) const;
  /// Raises if a clause that is computed for each row has an aggregate or a window function.
  void refuse_aggregates(row_plans::Machine& machine) const;

  /// A query under the statement's WITH. `from` and `where` may be null.
  [[nodiscard]] SelectPointer select(Expressions items, sql::TableSlot from,
                                     sql::ExpressionSlot where) const;
  [[nodiscard]] SelectPointer under_with(SelectPointer query) const;
  /// The relation under the name by which the statement knows it.
  [[nodiscard]] sql::TableSlot reference_to(const row_plans::Relation& relation) const;
  /// The same, joined to the tables of FROM or USING, which it takes.
  [[nodiscard]] sql::TableSlot take_joined(const row_plans::Relation& relation);
  [[nodiscard]] const std::string& name_of(const row_plans::Relation& relation) const {
    return clauses.alias.empty() ? relation.name : clauses.alias;
  }

  enum class OnConflict { fail, do_nothing, do_update };

  Verb verb = Verb::other;
  /// Any write has the destination and the alias.
  InsertClauses clauses;
  duckdb::CommonTableExpressionMap with;

  std::vector<std::string> columns;
  /// DEFAULT VALUES is one row of none. Empty if there is a query.
  std::vector<Expressions> values;
  SelectPointer query;
  OnConflict on_conflict = OnConflict::fail;

  /// These two are an UPDATE's, or those of ON CONFLICT.
  std::vector<SetItem> set;
  sql::ExpressionSlot where;
  std::vector<sql::TableSlot> from;
  Expressions returning;
};

[[nodiscard]] inline bool is_default(const duckdb::ParsedExpression& expression) {
  return expression.GetExpressionClass() == duckdb::ExpressionClass::DEFAULT;
}

/// `$1` is 0.
[[nodiscard]] std::optional<size_t> parameter_in(const duckdb::ParsedExpression& expression);

/// Gives an item of a select list a name that no other clause can take for a column.
[[nodiscard]] sql::ExpressionSlot nameless(sql::ExpressionSlot item);
[[nodiscard]] sql::TableSlot table_named(const std::string& name, const std::string& alias);
[[nodiscard]] sql::TableSlot cross_join(sql::TableSlot left, sql::TableSlot right);

/// The exact spelling wins, and otherwise case does not count. Raises 42703.
[[nodiscard]] size_t column_named(const row_plans::Relation& relation, const std::string& name);

}  // namespace weir::row_writes
