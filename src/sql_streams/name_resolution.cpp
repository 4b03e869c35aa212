#include "sql_streams/name_resolution.hpp"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/entry_lookup_info.hpp>
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/operator_expression.hpp>
#include <duckdb/parser/expression/subquery_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/statement/explain_statement.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/showref.hpp>

#include "sql_streams/stream_database.hpp"
#include "sql_streams/stream_table.hpp"

namespace weir::sql_streams {
namespace {

using namespace duckdb;  // Nearly every name here is DuckDB's.

/// Every expression and table in a query, subqueries included.
struct Parts {
  std::vector<ParsedExpression*> expressions;
  std::vector<BaseTableRef*> tables;
  /// The names that the query itself gives to things.
  std::set<string> aliases;

  void add(QueryNode& query) {
    ParsedExpressionIterator::EnumerateQueryNodeChildren(
        query, [&](unique_ptr<ParsedExpression>& child) { add(*child); },
        [&](TableRef& table) { add(table); });
  }

  void add(TableRef& table) {
    aliases.insert(table.alias);
    aliases.insert(table.column_name_alias.begin(), table.column_name_alias.end());
    if (table.type == TableReferenceType::BASE_TABLE) tables.push_back(&table.Cast<BaseTableRef>());
    if (table.type == TableReferenceType::SHOW_REF && table.Cast<ShowRef>().query) {
      add(*table.Cast<ShowRef>().query);
    }
  }

  void add(ParsedExpression& expression) {
    expressions.push_back(&expression);
    aliases.insert(expression.GetAlias());
    if (expression.GetExpressionClass() == ExpressionClass::SUBQUERY) {
      add(*expression.Cast<SubqueryExpression>().subquery->node);
    }
    ParsedExpressionIterator::EnumerateChildren(expression,
                                                [&](ParsedExpression& child) { add(child); });
  }
};

/// Finds the stream that `table` names. A namespace such as `system` or `temp` would be taken for
/// one of DuckDB's databases, so the name is spelled out in full.
const StreamTable* resolve_table(ClientContext& context, BaseTableRef& table) {
  if (table.catalog_name.empty() && !table.schema_name.empty()) {
    const TableNames names = Statement::current(context)->names();
    const std::optional<string> schema = names.find_schema(table.schema_name);
    if (!schema || !names.find_table(*schema, table.table_name)) return nullptr;
    table.catalog_name = sql::database_name;
  }
  if (!table.catalog_name.empty() && table.catalog_name != sql::database_name) return nullptr;
  const EntryLookupInfo lookup(CatalogType::TABLE_ENTRY, table.table_name);
  return dynamic_cast<const StreamTable*>(Catalog::GetEntry(context, table.catalog_name,
                                                            table.schema_name, lookup,
                                                            OnEntryNotFound::RETURN_NULL)
                                              .get());
}

/// The suffixed names of keys that differ only in case from an earlier key or a system column.
class Respelling {
 public:
  Respelling(const std::vector<const StreamTable*>& tables, const std::set<string>& aliases) {
    for (const StreamTable* table : tables) {
      for (const auto& [key, name] : table->inferred().schema->spellings()) {
        if (key != name && !aliases.contains(key)) names_[key].insert(name);
      }
    }
    for (const ByteView name : system_column_names) names_.erase(string(name));
    if (names_.empty()) return;
    for (const StreamTable* table : tables) {
      for (const auto& [key, name] : table->inferred().schema->spellings()) {
        if (const auto found = names_.find(name); found != names_.end()) found->second.insert(name);
      }
    }
  }

  void apply(ParsedExpression& expression) const {
    if (expression.GetExpressionClass() == ExpressionClass::COLUMN_REF) {
      for (string& part : expression.Cast<ColumnRefExpression>().column_names) part = respell(part);
    } else if (expression.GetExpressionType() == ExpressionType::STRUCT_EXTRACT) {
      ParsedExpression& field = *expression.Cast<OperatorExpression>().children.back();
      if (field.GetExpressionClass() != ExpressionClass::CONSTANT) return;
      Value& key = field.Cast<ConstantExpression>().value;
      key = Value(respell(key.ToString()));
    }
  }

 private:
  [[nodiscard]] string respell(const string& spelled) const {
    const auto found = names_.find(spelled);
    if (found == names_.end()) return spelled;
    if (found->second.size() > 1) {
      throw BinderException(
          "column reference \"%s\" is ambiguous, because keys differ only in case. Use the names "
          "that DESCRIBE shows, in another case where one is spelled just like this",
          spelled);
    }
    return *found->second.begin();
  }

  std::map<string, std::set<string>> names_;
};

}  // namespace

void respell_names(ClientContext& context, SQLStatement& statement) {
  if (statement.type == StatementType::EXPLAIN_STATEMENT) {
    return respell_names(context, *statement.Cast<ExplainStatement>().stmt);
  }
  if (statement.type != StatementType::SELECT_STATEMENT) return;
  Parts parts;
  parts.add(*statement.Cast<SelectStatement>().node);
  if (parts.tables.empty()) return;
  std::vector<const StreamTable*> streams;
  context.RunFunctionInTransaction([&] {
    for (BaseTableRef* table : parts.tables) {
      if (const StreamTable* stream = resolve_table(context, *table)) streams.push_back(stream);
    }
  });
  const Respelling respelling(streams, parts.aliases);
  for (ParsedExpression* expression : parts.expressions) respelling.apply(*expression);
}

}  // namespace weir::sql_streams
