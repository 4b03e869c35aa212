#include "sql_streams/history.hpp"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/entry_lookup_info.hpp>
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "sql_streams/catalog.hpp"
#include "sql_streams/scan.hpp"
#include "sql_streams/stream_database.hpp"

namespace weir::sql_streams {
namespace {

using namespace duckdb;  // Nearly every name here is DuckDB's.

constexpr const char* history_name = "history";

StreamTable* look_up(ClientContext& context, const string& schema, const string& table) {
  const EntryLookupInfo lookup(CatalogType::TABLE_ENTRY, table);
  const string database = schema.empty() ? INVALID_CATALOG : sql::database_name;
  return stream_of(
      context,
      Catalog::GetEntry(context, database, schema, lookup, OnEntryNotFound::RETURN_NULL).get());
}

/// DuckDB has turned a bare name into text, with dots between its parts.
unique_ptr<FunctionData> bind_history(ClientContext& context, TableFunctionBindInput& call,
                                      vector<LogicalType>& types, vector<string>& names) {
  const string name = call.inputs.front().ToString();
  StreamTable* const table = call.inputs.front().IsNull() ? nullptr : find_stream(context, name);
  if (table == nullptr) {
    throw CatalogException::MissingEntry(EntryLookupInfo(CatalogType::TABLE_ENTRY, name), "");
  }
  types = table->GetTypes();
  names = table->GetColumns().GetColumnNames();
  if (table->shape().is_change_feed) {
    types.push_back(type_of(SystemColumn::op));
    names.emplace_back(name_of(SystemColumn::op));
  }
  auto plan = make_uniq<ScanPlan>(*table, ScanPlan::Purpose::history);
  plan->image = Image::either;
  take_filters(call.table_function, *table);
  return plan;
}

}  // namespace

TableFunction history_function() {
  TableFunction function = scan_function();
  function.name = history_name;
  function.arguments = {LogicalType::VARCHAR};
  function.bind = bind_history;
  function.get_bind_info = nullptr;
  function.get_virtual_columns = [](ClientContext&, optional_ptr<FunctionData>) {
    return hidden_columns(system_column_names.size());
  };
  return function;
}

std::optional<string> history_argument(const TableRef& table) {
  if (table.type != TableReferenceType::TABLE_FUNCTION) return std::nullopt;
  const auto* call =
      dynamic_cast<const FunctionExpression*>(table.Cast<TableFunctionRef>().function.get());
  if (call == nullptr || !StringUtil::CIEquals(call->function_name, history_name) ||
      call->children.size() != 1) {
    return std::nullopt;
  }
  const ParsedExpression* const argument = call->children.front().get();
  if (const auto* name = dynamic_cast<const ColumnRefExpression*>(argument)) {
    return StringUtil::Join(name->column_names, ".");
  }
  if (const auto* text = dynamic_cast<const ConstantExpression*>(argument))
    return text->value.ToString();
  return std::nullopt;
}

StreamTable* find_stream(ClientContext& context, string name) {
  // No stream's name has a quote, and only the first dot in one ends its schema.
  std::erase(name, '"');
  const size_t dot = name.find('.');
  if (dot == string::npos) return look_up(context, "", name);
  const string first = name.substr(0, dot);
  const string rest = name.substr(dot + 1);
  StreamTable* table = first.empty() ? nullptr : look_up(context, first, rest);
  if (table == nullptr) table = look_up(context, sql::default_schema, name);
  if (table == nullptr && first == sql::database_name) table = find_stream(context, rest);
  return table;
}

}  // namespace weir::sql_streams
