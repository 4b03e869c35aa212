#include "row_writes/write_tree.hpp"

#include <charconv>
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/expression/parameter_expression.hpp>
#include <duckdb/parser/expression/star_expression.hpp>
#include <duckdb/parser/expression/subquery_expression.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/statement/delete_statement.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/statement/update_statement.hpp>
#include <duckdb/parser/tableref/list.hpp>

#include "dialect/duckdb_errors.hpp"

namespace weir::row_writes {
namespace {

using duckdb::ExpressionClass;
using duckdb::make_uniq;
using sql::Condition;

constexpr size_t max_set_columns = 1600;

/// The parser gives each column of `SET (a, b) = (SELECT ...)` the whole subquery. This leaves each
/// with its own column of it.
void pick_columns(std::span<SetItem> items) {
  duckdb::vector<std::string> names;
  for (size_t place = 0; place < items.size(); ++place)
    names.push_back("?" + std::to_string(place));
  for (size_t place = 0; place < items.size(); ++place) {
    auto& subquery = items[place].value->Cast<duckdb::SubqueryExpression>().subquery;
    if (const auto* select = dynamic_cast<const duckdb::SelectNode*>(subquery->node.get());
        select != nullptr && select->select_list.size() != items.size() &&
        std::ranges::none_of(select->select_list, [](const sql::ExpressionSlot& item) {
          return item->GetExpressionClass() == ExpressionClass::STAR;
        })) {
      sql::raise(sql::refuse(Condition::syntax_error,
                             "number of columns does not match number of values"));
    }
    auto whole = make_uniq<duckdb::SubqueryRef>(std::move(subquery), "?row");
    whole->column_name_alias = names;
    subquery = WriteTree().select({}, std::move(whole), nullptr);
    subquery->node->Cast<duckdb::SelectNode>().select_list.push_back(
        make_uniq<duckdb::ColumnRefExpression>(names[place]));
  }
}

void take_set(duckdb::UpdateSetInfo& parsed, WriteTree& tree) {
  check_count(parsed.columns.size(), max_set_columns, "columns after SET");
  tree.where = std::move(parsed.condition);
  for (size_t index = 0; index < parsed.columns.size(); ++index) {
    tree.set.push_back({parsed.columns[index], std::move(parsed.expressions[index])});
  }
  for (size_t first = 0, end = 0; first < tree.set.size(); first = end) {
    const duckdb::ParsedExpression& value = *tree.set[first].value;
    const auto is_shared = [&](const SetItem& other) {
      return value.GetQueryLocation().IsValid() &&
             other.value->GetQueryLocation() == value.GetQueryLocation();
    };
    end = std::find_if_not(tree.set.begin() + first + 1, tree.set.end(), is_shared) -
          tree.set.begin();
    if (end - first == 1) continue;
    if (value.GetExpressionClass() != ExpressionClass::SUBQUERY) {
      sql::raise(sql::refuse(Condition::feature_not_supported,
                             "source for a multiple-column UPDATE item must be a sub-SELECT or "
                             "ROW() expression"));
    }
    pick_columns(std::span(tree.set).subspan(first, end - first));
  }
}

bool has_star(const Expressions& row) {
  return std::ranges::any_of(row, [](const sql::ExpressionSlot& cell) {
    return cell->GetExpressionClass() == ExpressionClass::STAR;
  });
}

void take_insert(duckdb::InsertStatement& insert, WriteTree& tree) {
  if (insert.column_order != duckdb::InsertColumnOrder::INSERT_BY_POSITION) {
    sql::raise(sql::refuse(Condition::feature_not_supported, "INSERT BY NAME is not supported"));
  }
  if (!insert.columns.empty() && tree.clauses.has_indirection) {
    sql::raise(sql::refuse(Condition::feature_not_supported,
                           "INSERT takes whole columns, and no subscript or field"));
  }
  tree.with = std::move(insert.cte_map);
  tree.columns.assign(insert.columns.begin(), insert.columns.end());
  tree.returning = std::move(insert.returning_list);
  if (auto list = insert.GetValuesList(); insert.default_values) {
    tree.values.emplace_back();
  } else if (!list || !insert.select_statement->node->modifiers.empty()) {
    tree.query = tree.under_with(std::move(insert.select_statement));
  } else if (list->values.size() == 1 && has_star(list->values.front())) {
    tree.query = tree.select(std::move(list->values.front()), nullptr, nullptr);
  } else {
    std::ranges::move(list->values, std::back_inserter(tree.values));
  }
  if (!insert.on_conflict_info) return;
  duckdb::UpdateSetInfo* const set = insert.on_conflict_info->set_info.get();
  tree.on_conflict =
      set != nullptr ? WriteTree::OnConflict::do_update : WriteTree::OnConflict::do_nothing;
  if (set != nullptr) take_set(*set, tree);
}

void take_destination(const duckdb::TableRef& table, std::string_view main, WriteTree& tree) {
  const std::optional<Destination> destination = destination_of(main);
  if (!destination || !table.column_name_alias.empty()) {
    sql::raise(sql::refuse(Condition::syntax_error, "syntax error in the name of the table"));
  }
  tree.clauses.destination = *destination;
  tree.clauses.alias = table.alias;
}

}  // namespace

WriteTree WriteTree::parse(const std::string& text) {
  const Outline outline = outline_of(text);
  WriteTree tree{.verb = outline.verb};
  if (tree.verb == Verb::insert) tree.clauses = read_insert_clauses(outline.main);
  std::string shown = text;
  for (const std::string_view hidden : tree.clauses.hidden) {
    std::fill_n(shown.begin() + (hidden.data() - text.data()), hidden.size(), ' ');
  }
  duckdb::Parser parser;
  sql::or_raise(sql::catching([&] { parser.ParseQuery(shown); }, text));
  if (parser.statements.size() != 1) {
    sql::raise(sql::refuse(Condition::syntax_error, "syntax error: expected one statement"));
  }
  duckdb::SQLStatement& statement = *parser.statements.front();
  if (statement.type == duckdb::StatementType::INSERT_STATEMENT) {
    take_insert(statement.Cast<duckdb::InsertStatement>(), tree);
  } else if (statement.type == duckdb::StatementType::UPDATE_STATEMENT) {
    auto& update = statement.Cast<duckdb::UpdateStatement>();
    take_destination(*update.table, outline.main, tree);
    tree.with = std::move(update.cte_map);
    take_set(*update.set_info, tree);
    if (update.from_table) tree.from.push_back(std::move(update.from_table));
    tree.returning = std::move(update.returning_list);
  } else if (statement.type == duckdb::StatementType::DELETE_STATEMENT) {
    auto& erasure = statement.Cast<duckdb::DeleteStatement>();
    take_destination(*erasure.table, outline.main, tree);
    tree.with = std::move(erasure.cte_map);
    tree.where = std::move(erasure.condition);
    check_count(erasure.using_clauses.size(), max_joined_tables, "tables after USING");
    std::ranges::move(erasure.using_clauses, std::back_inserter(tree.from));
    tree.returning = std::move(erasure.returning_list);
  } else {
    sql::raise(sql::refuse(Condition::feature_not_supported, "this statement is not supported"));
  }
  return tree;
}

SelectPointer WriteTree::select(Expressions items, sql::TableSlot from,
                                sql::ExpressionSlot where) const {
  auto node = make_uniq<duckdb::SelectNode>();
  node->select_list = std::move(items);
  node->from_table = from ? std::move(from) : make_uniq<duckdb::EmptyTableRef>();
  node->where_clause = std::move(where);
  node->cte_map = with.Copy();
  auto statement = make_uniq<duckdb::SelectStatement>();
  statement->node = std::move(node);
  return statement;
}

SelectPointer WriteTree::under_with(SelectPointer query) const {
  if (with.map.empty()) return query;
  if (query->node->cte_map.map.empty()) {
    query->node->cte_map = with.Copy();
    return query;
  }
  Expressions all;
  all.push_back(make_uniq<duckdb::StarExpression>());
  return select(std::move(all), make_uniq<duckdb::SubqueryRef>(std::move(query), "?query"),
                nullptr);
}

sql::TableSlot WriteTree::reference_to(const row_plans::Relation& relation) const {
  sql::TableSlot table = table_named(relation.name, clauses.alias);
  table->Cast<duckdb::BaseTableRef>().schema_name = relation.schema;
  return table;
}

sql::TableSlot WriteTree::take_joined(const row_plans::Relation& relation) {
  sql::TableSlot joined = reference_to(relation);
  for (sql::TableSlot& other : std::exchange(from, {})) {
    joined = cross_join(std::move(joined), std::move(other));
  }
  return joined;
}

sql::ExpressionSlot nameless(sql::ExpressionSlot item) {
  item->SetAlias("?column?");
  return item;
}

sql::TableSlot table_named(const std::string& name, const std::string& alias) {
  auto table = make_uniq<duckdb::BaseTableRef>();
  table->table_name = name;
  table->alias = alias;
  return table;
}

sql::TableSlot cross_join(sql::TableSlot left, sql::TableSlot right) {
  auto join = make_uniq<duckdb::JoinRef>(duckdb::JoinRefType::CROSS);
  join->left = std::move(left);
  join->right = std::move(right);
  return join;
}

std::optional<size_t> parameter_in(const duckdb::ParsedExpression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::PARAMETER) return std::nullopt;
  const std::string& digits = expression.Cast<duckdb::ParameterExpression>().identifier;
  uint16_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number == 0 ? std::nullopt : std::optional<size_t>(number - 1);
}

}  // namespace weir::row_writes
