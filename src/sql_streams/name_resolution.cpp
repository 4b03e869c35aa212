#include "sql_streams/name_resolution.hpp"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/entry_lookup_info.hpp>
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/operator_expression.hpp>
#include <duckdb/parser/expression/star_expression.hpp>
#include <duckdb/parser/expression/subquery_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/query_node/set_operation_node.hpp>
#include <duckdb/parser/statement/explain_statement.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/joinref.hpp>
#include <duckdb/parser/tableref/showref.hpp>
#include <ranges>

#include "sql_streams/dependent_groups.hpp"
#include "sql_streams/history.hpp"
#include "sql_streams/set_calls.hpp"
#include "sql_streams/single_evaluation.hpp"
#include "sql_streams/stream_database.hpp"
#include "sql_streams/stream_table.hpp"
#include "sql_streams/window_calls.hpp"

namespace weir::sql_streams {
namespace {

using namespace duckdb;  // Nearly every name here is DuckDB's.

/// Every expression and table in a query, subqueries included.
struct Parts {
  std::vector<ParsedExpression*> expressions;
  /// Those that are not part of another. An alias on one of these names a column.
  std::vector<ParsedExpression*> roots;
  std::vector<TableRef*> tables;

  void add(QueryNode& query) {
    ParsedExpressionIterator::EnumerateQueryNodeChildren(
        query,
        [&](unique_ptr<ParsedExpression>& root) {
          roots.push_back(root.get());
          add(*root);
        },
        [&](TableRef& table) {
          tables.push_back(&table);
          if (table.type == TableReferenceType::SHOW_REF && table.Cast<ShowRef>().query) {
            add(*table.Cast<ShowRef>().query);
          }
        });
  }

  void add(ParsedExpression& expression) {
    expressions.push_back(&expression);
    if (expression.GetExpressionClass() == ExpressionClass::SUBQUERY) {
      add(*expression.Cast<SubqueryExpression>().subquery->node);
    }
    ParsedExpressionIterator::EnumerateChildren(expression,
                                                [&](ParsedExpression& child) { add(child); });
  }
};

/// The select list that names a statement's result.
std::span<const unique_ptr<ParsedExpression>> result_columns(const QueryNode& query) {
  if (query.type == QueryNodeType::SET_OPERATION_NODE) {
    return result_columns(*query.Cast<SetOperationNode>().children.front());
  }
  if (query.type != QueryNodeType::SELECT_NODE) return {};
  return query.Cast<SelectNode>().select_list;
}

/// Whether `expression` is one of the statement's own sort keys and names an alias of its result.
bool sorts_by_alias(const QueryNode& query, const ColumnRefExpression& expression) {
  const auto is_this = [&](const OrderByNode& key) { return key.expression.get() == &expression; };
  const auto has_this = [&](const unique_ptr<ResultModifier>& modifier) {
    return modifier->type == ResultModifierType::ORDER_MODIFIER &&
           std::ranges::any_of(modifier->Cast<OrderModifier>().orders, is_this);
  };
  return !expression.IsQualified() && std::ranges::any_of(query.modifiers, has_this) &&
         std::ranges::any_of(result_columns(query), [&](const auto& column) {
           return column->GetAlias() == expression.GetColumnName();
         });
}

/// Finds the stream that `table` names. A namespace such as `system` or `temp` would be taken for
/// one of DuckDB's databases, so the name is spelled out in full.
const StreamTable* resolve_table(ClientContext& context, BaseTableRef& table) {
  if (table.catalog_name.empty() && !table.schema_name.empty()) {
    const TableNames names = Statement::current(context)->names();
    const std::optional<string> schema = names.find_schema(table.schema_name);
    if (!schema || !(names.find_keyed(*schema, table.table_name) ||
                     names.find_table(*schema, table.table_name))) {
      return nullptr;
    }
    table.catalog_name = sql::database_name;
  }
  if (!table.catalog_name.empty() && table.catalog_name != sql::database_name) return nullptr;
  const EntryLookupInfo lookup(CatalogType::TABLE_ENTRY, table.table_name);
  return dynamic_cast<const StreamTable*>(Catalog::GetEntry(context, table.catalog_name,
                                                            table.schema_name, lookup,
                                                            OnEntryNotFound::RETURN_NULL)
                                              .get());
}

/// Replaces the spelling of a key that differs only in case from an earlier one with its suffixed
/// name. Names that the query defines change with it, so that scopes need not be worked out.
class Respelling {
 public:
  explicit Respelling(const std::vector<const StreamTable*>& tables) {
    for (const StreamTable* table : tables) {
      for (const auto& [key, name, is_struct] : table->shape().spellings) {
        if (key != name && !key.empty()) names_[key].insert(name);
        if (is_struct) structs_.insert(name);
      }
    }
    const bool has_feed = std::ranges::any_of(
        tables, [](const StreamTable* table) { return table->shape().is_change_feed; });
    for (const ByteView name : reserved_names(has_feed)) names_.erase(string(name));
    if (names_.empty()) return;
    for (const StreamTable* table : tables) {
      for (const auto& [key, name, is_struct] : table->shape().spellings) {
        if (const auto found = names_.find(name); found != names_.end()) found->second.insert(name);
      }
    }
  }

  void apply(QueryNode& query, const Parts& parts) {
    if (names_.empty()) return;
    for (TableRef* table : parts.tables) apply(*table);
    for (const auto& definition : query.cte_map.map) respell_all(definition.second->aliases);
    for (ParsedExpression* expression : parts.expressions) apply(query, *expression);
    for (ParsedExpression* root : parts.roots) {
      if (std::ranges::none_of(result_columns(query),
                               [&](const auto& one) { return one.get() == root; })) {
        root->SetAlias(respell(root->GetAlias()));
      }
    }
  }

 private:
  void apply(TableRef& table) {
    const bool is_named = table.alias.empty() && table.type == TableReferenceType::BASE_TABLE;
    qualifiers_.insert(is_named ? table.Cast<BaseTableRef>().table_name : table.alias);
    respell_all(table.column_name_alias);
    if (table.type == TableReferenceType::JOIN) respell_all(table.Cast<JoinRef>().using_columns);
  }

  void apply(const QueryNode& query, ParsedExpression& expression) const {
    if (auto* column = dynamic_cast<ColumnRefExpression*>(&expression)) {
      if (sorts_by_alias(query, *column)) return;
      const bool names_table =
          column->IsQualified() && qualifiers_.contains(column->column_names[0]);
      respell_all(std::span(column->column_names).subspan(names_table ? 1 : 0));
    } else if (auto* star = dynamic_cast<StarExpression*>(&expression)) {
      for (QualifiedColumnName excluded : std::exchange(star->exclude_list, {})) {
        excluded.column = respell(excluded.column);
        star->exclude_list.insert(std::move(excluded));
      }
    } else if (auto* step = dynamic_cast<OperatorExpression*>(&expression);
               step != nullptr && takes_field(*step)) {
      if (auto* key = dynamic_cast<ConstantExpression*>(step->children.back().get())) {
        key->value = Value(respell(key->value.ToString()));
      }
    }
  }

  /// Brackets also take a key of a map or of JSON, where case already counts.
  [[nodiscard]] bool takes_field(const OperatorExpression& step) const {
    if (step.type != ExpressionType::ARRAY_EXTRACT)
      return step.type == ExpressionType::STRUCT_EXTRACT;
    const auto* from = dynamic_cast<const ColumnRefExpression*>(step.children.front().get());
    return from != nullptr && structs_.contains(from->GetColumnName());
  }

  void respell_all(std::span<string> names) const {
    for (string& name : names) name = respell(name);
  }

  [[nodiscard]] string respell(const string& spelled) const {
    const auto found = names_.find(spelled);
    if (found == names_.end()) return spelled;
    if (found->second.size() > 1) {
      throw BinderException(
          "\"%s\" is ambiguous, because keys differ only in case. Use the name that DESCRIBE "
          "shows; "
          "if that is this spelling, write it in another case",
          spelled);
    }
    return *found->second.begin();
  }

  std::map<string, std::set<string>> names_;
  std::set<string> qualifiers_;
  case_insensitive_set_t structs_;
};

}  // namespace

void respell_names(ClientContext& context, SQLStatement& statement) {
  if (statement.type == StatementType::EXPLAIN_STATEMENT) {
    return respell_names(context, *statement.Cast<ExplainStatement>().stmt);
  }
  if (statement.type != StatementType::SELECT_STATEMENT) return;
  expand_time_windows(context, statement);
  move_set_calls(context, statement);
  evaluate_operands_once(context, statement);
  group_by_dependent_columns(context, statement);
  QueryNode& query = *statement.Cast<SelectStatement>().node;
  Parts parts;
  parts.add(query);
  const auto may_be_stream = [](const TableRef* table) {
    return table->type == TableReferenceType::BASE_TABLE || history_argument(*table);
  };
  if (std::ranges::none_of(parts.tables, may_be_stream)) return;
  std::vector<const StreamTable*> streams;
  const auto find_streams = [&] {
    for (TableRef* table : parts.tables | std::views::filter(may_be_stream)) {
      const std::optional<string> name = history_argument(*table);
      const StreamTable* stream =
          name ? find_stream(context, *name) : resolve_table(context, table->Cast<BaseTableRef>());
      if (stream != nullptr) streams.push_back(stream);
    }
  };
  // A view's query is respelled while the query that names it is bound.
  if (context.transaction.HasActiveTransaction()) {
    find_streams();
  } else {
    context.RunFunctionInTransaction(find_streams);
  }
  Respelling(streams).apply(query, parts);
}

}  // namespace weir::sql_streams
