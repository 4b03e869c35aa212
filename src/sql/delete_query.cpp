#include <algorithm>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/query_node/set_operation_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/emptytableref.hpp>
#include <duckdb/parser/tableref/joinref.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>
#include <set>

#include "dialect/duckdb_errors.hpp"
#include "dialect/syntax.hpp"
#include "sql/delete_statement.hpp"
#include "sql_streams/erasure_scan.hpp"
#include "sql_streams/stream_database.hpp"

namespace weir::sql {
namespace {

using duckdb::ColumnRefExpression;
using duckdb::ConjunctionExpression;

class ColumnVisitor final : public TreeWalker {
 public:
  explicit ColumnVisitor(std::function<void(duckdb::vector<std::string>&)> visit)
      : visit_(std::move(visit)) {}

 private:
  void leave_expression(ExpressionSlot& slot) override {
    if (auto* column = as<ColumnRefExpression>(*slot)) visit_(column->column_names);
  }

  std::function<void(duckdb::vector<std::string>&)> visit_;
};

/// Finds out whether a NULL can be what makes a condition true.
class NullTestFinder final : public TreeWalker {
 public:
  bool has_found = false;

 private:
  void leave_expression(ExpressionSlot& slot) override {
    using enum duckdb::ExpressionType;
    constexpr std::array tests{OPERATOR_IS_NULL, OPERATOR_NOT, CASE_EXPR, COMPARE_DISTINCT_FROM,
                               COMPARE_NOT_DISTINCT_FROM};
    has_found |= std::ranges::contains(tests, slot->GetExpressionType());
  }
};

duckdb::unique_ptr<duckdb::SelectStatement> select_one(ExpressionSlot item, TableSlot table) {
  auto select = duckdb::make_uniq<duckdb::SelectNode>();
  select->select_list.push_back(std::move(item));
  select->from_table = std::move(table);
  auto statement = duckdb::make_uniq<duckdb::SelectStatement>();
  statement->node = std::move(select);
  return statement;
}

class MatchQuery {
 public:
  MatchQuery(const Delete& statement, const ErasedStream& stream)
      : alias_(statement.alias), stream_(stream), tree_(statement.source.tree->Copy()) {
    if (!statement.has_own_alias) shorten_qualifiers();
  }

  std::shared_ptr<duckdb::SQLStatement> build() {
    duckdb::unique_ptr<duckdb::QueryNode>& node = tree_->Cast<duckdb::SelectStatement>().node;
    duckdb::CommonTableExpressionMap definitions = std::exchange(node->cte_map, {});
    auto forms = duckdb::make_uniq<duckdb::SetOperationNode>();
    forms->setop_type = duckdb::SetOperationType::UNION;
    forms->setop_all = true;
    forms->children.push_back(select_from(*node, sql_streams::stored_rows));
    if (stream_.has_versions)
      forms->children.push_back(select_from(*node, sql_streams::stored_removals));
    if (stream_.is_change_feed)
      forms->children.push_back(select_from(*node, sql_streams::stored_befores));
    if (forms->children.size() == 1) {
      node = std::move(forms->children.front());
    } else {
      node = std::move(forms);
    }
    node->cte_map.map["the erased stream"] = mention_of_stream();
    for (auto& [name, definition] : definitions.map)
      node->cte_map.map[name] = std::move(definition);
    return std::shared_ptr<duckdb::SQLStatement>(tree_.release());
  }

 private:
  /// A table function has no schema, so `shop.orders.id` must become `orders.id`.
  void shorten_qualifiers() {
    const std::string schema = stream_.schema.empty() ? default_schema : stream_.schema;
    ColumnVisitor([&](duckdb::vector<std::string>& names) {
      for (const size_t extra : {2U, 1U}) {
        if (names.size() < extra + 2 || !equal_ignoring_case(names[extra], alias_) ||
            !equal_ignoring_case(names[extra - 1], schema) ||
            (extra == 2 && !equal_ignoring_case(names.front(), database_name))) {
          continue;
        }
        names.erase(names.begin(), names.begin() + static_cast<ptrdiff_t>(extra));
        return;
      }
    }).walk(*tree_);
  }

  /// Columns that differ only in case are told apart for the streams that a query names.
  [[nodiscard]] duckdb::unique_ptr<duckdb::CommonTableExpressionInfo> mention_of_stream() const {
    auto table = duckdb::make_uniq<duckdb::BaseTableRef>();
    table->schema_name = stream_.schema;
    table->table_name = stream_.table;
    auto definition = duckdb::make_uniq<duckdb::CommonTableExpressionInfo>();
    definition->query = select_one(text_constant(""), std::move(table));
    return definition;
  }

  duckdb::unique_ptr<duckdb::QueryNode> select_from(const duckdb::QueryNode& source,
                                                    std::string_view form) const {
    duckdb::unique_ptr<duckdb::QueryNode> node = source.Copy();
    auto& select = node->Cast<duckdb::SelectNode>();
    auto scan = duckdb::make_uniq<duckdb::TableFunctionRef>();
    scan->alias = alias_;
    scan->function = call(sql_streams::erasure_scan_name, text_constant(stream_.schema),
                          text_constant(stream_.table), text_constant(form));
    TableSlot* first = &select.from_table;
    while ((*first)->type == duckdb::TableReferenceType::JOIN)
      first = &(*first)->Cast<duckdb::JoinRef>().left;
    *first = std::move(scan);

    const bool is_row = form == sql_streams::stored_rows;
    select.select_list.clear();
    select.select_list.push_back(column("_partition"));
    select.select_list.push_back(column("_offset"));
    select.select_list.push_back(
        duckdb::make_uniq<duckdb::ConstantExpression>(duckdb::Value::BOOLEAN(is_row)));
    if (!is_row && select.where_clause) require_known_values(select.where_clause);
    return node;
  }

  /// A tombstone or a `before` lacks columns that the row had, so a NULL there is not known to be
  /// one. Otherwise `email IS NULL` would erase every deletion before consumers have seen it.
  void require_known_values(ExpressionSlot& condition) const {
    if (auto* conjunction = as<ConjunctionExpression>(*condition)) {
      for (ExpressionSlot& part : conjunction->children) require_known_values(part);
      return;
    }
    NullTestFinder null_tests;
    null_tests.walk(*select_one(condition->Copy(), duckdb::make_uniq<duckdb::EmptyTableRef>()));
    // Otherwise one column can settle it, as in `coalesce(owner, buyer) = 7`.
    const auto needed = null_tests.has_found ? duckdb::ExpressionType::CONJUNCTION_AND
                                             : duckdb::ExpressionType::CONJUNCTION_OR;
    ExpressionSlot is_known;
    for (const std::string& name : columns_tested_by(*condition)) {
      ExpressionSlot test = duckdb::make_uniq<duckdb::OperatorExpression>(
          duckdb::ExpressionType::OPERATOR_IS_NOT_NULL, column(name));
      if (is_known) test = join(needed, is_known, test);
      is_known = std::move(test);
    }
    if (is_known) condition = join(duckdb::ExpressionType::CONJUNCTION_AND, is_known, condition);
  }

  /// None if it may test a system column, which every record has.
  [[nodiscard]] std::set<std::string> columns_tested_by(
      const duckdb::ParsedExpression& condition) const {
    std::set<std::string> tested;
    bool tests_system_column = false;
    ColumnVisitor([&](const duckdb::vector<std::string>& names) {
      const std::string& name =
          names[names.size() > 1 && equal_ignoring_case(names.front(), alias_) ? 1 : 0];
      const auto is_it = [&](std::string_view other) { return equal_ignoring_case(other, name); };
      if (std::ranges::any_of(sql_streams::reserved_names(stream_.is_change_feed), is_it)) {
        tests_system_column = true;
      } else if (std::ranges::any_of(stream_.columns, is_it)) {
        tested.insert(name);
      }
    }).walk(*select_one(condition.Copy(), duckdb::make_uniq<duckdb::EmptyTableRef>()));
    return tests_system_column ? std::set<std::string>() : tested;
  }

  static ExpressionSlot join(duckdb::ExpressionType how, ExpressionSlot& left,
                             ExpressionSlot& right) {
    return duckdb::make_uniq<ConjunctionExpression>(how, std::move(left), std::move(right));
  }

  [[nodiscard]] ExpressionSlot column(const std::string& name) const {
    return duckdb::make_uniq<ColumnRefExpression>(name, alias_);
  }

  const std::string& alias_;
  const ErasedStream& stream_;
  duckdb::unique_ptr<duckdb::SQLStatement> tree_;
};

}  // namespace

Outcome<Query> query_of_matches(const Delete& statement, const ErasedStream& stream) {
  const Query& source = statement.source;
  return catching(
      [&] {
        return Query{source.text, MatchQuery(statement, stream).build(), source.parameter_count};
      },
      source.text);
}

}  // namespace weir::sql
