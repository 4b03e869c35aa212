#include "sql_streams/window_calls.hpp"

#include <fmt/format.h>

#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/tableref/list.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/syntax.hpp"
#include "dialect/time_windows.hpp"
#include "sql_streams/overloads.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/table_access.hpp"

namespace weir::sql_streams {
namespace {

/// In these texts, `source` and `argument_N` stand for the call's. Each is a query that gives the
/// source's columns, and `weir_window_first` and `weir_window_last`: the times that the window's
/// start and end follow from.
std::string fixed_windows(std::string_view starts) {
  return fmt::format(
      "SELECT *, weir_window_first AS weir_window_last FROM "
      "(SELECT *, {} AS weir_window_first FROM source WHERE isfinite(argument_1))",
      starts);
}

std::string session_windows(size_t argument_count, bool is_for_view) {
  std::string keys;
  std::string partition = "true";
  for (size_t place = 3; place < argument_count; ++place) {
    keys += fmt::format(", argument_{0} AS weir_window_key_{0}", place);
    if (place == 3) partition.clear();
    partition += fmt::format("{}weir_window_key_{}", place == 3 ? "" : ", ", place);
  }
  std::string rows = fmt::format(
      "SELECT *, {}(argument_1, INTERVAL '1 microsecond') AS weir_window_time{} "
      "FROM source WHERE isfinite(argument_1)",
      sql::window_start_function, keys);
  std::string window = fmt::format("PARTITION BY {} ORDER BY {}(weir_window_time, argument_2)",
                                   partition, sql::session_gap_function);
  if (!is_for_view) {
    const std::string in_order =
        fmt::format("OVER (PARTITION BY {} ORDER BY weir_window_time)", partition);
    rows = fmt::format(
        "SELECT *, count(weir_window_opens) {0} AS weir_window_number FROM (SELECT *, CASE WHEN "
        "{1}(lag(weir_window_time) {0}, argument_2) > weir_window_time THEN NULL ELSE 1 END AS "
        "weir_window_opens FROM ({2}))",
        in_order, sql::window_end_function, rows);
    window = fmt::format("PARTITION BY {}, weir_window_number", partition);
  }
  return fmt::format(
      "SELECT *, min(weir_window_time) OVER ({0}) AS weir_window_first, "
      "max(weir_window_time) OVER ({0}) AS weir_window_last FROM ({1})",
      window, rows);
}

/// Puts a call's arguments into such a text's tree.
class ArgumentPlacer final : public sql::TreeWalker {
 public:
  ArgumentPlacer(const duckdb::FunctionExpression& call, duckdb::TableRef& source)
      : call_(call), source_(source) {}

 private:
  void leave_table(sql::TableSlot& table) override {
    table->query_location = {};
    if (table->type == duckdb::TableReferenceType::BASE_TABLE) table = source_.Copy();
  }

  void leave_expression(sql::ExpressionSlot& slot) override {
    constexpr std::string_view prefix = "argument_";
    slot->SetQueryLocation({});
    const auto* column = sql::as<duckdb::ColumnRefExpression>(*slot);
    if (column == nullptr || !column->GetColumnName().starts_with(prefix)) return;
    sql::ExpressionSlot argument =
        call_.children[std::stoul(column->GetColumnName().substr(prefix.size()))]->Copy();
    argument->SetAlias(slot->GetAlias());
    slot = std::move(argument);
  }

  const duckdb::FunctionExpression& call_;
  duckdb::TableRef& source_;
};

class WindowExpander final : public sql::TreeWalker {
 public:
  explicit WindowExpander(duckdb::ClientContext& context) : context_(context) {}

 private:
  void leave_table(sql::TableSlot& table) override {
    if (table->type != duckdb::TableReferenceType::TABLE_FUNCTION) return;
    auto& reference = table->Cast<duckdb::TableFunctionRef>();
    const auto* call = sql::as<duckdb::FunctionExpression>(*reference.function);
    const std::string name = call != nullptr && call->schema.empty() ? call->function_name : "";
    if ((name != "tumble" && name != "hop" && name != "session") || is_routine(name)) return;
    const std::string rows = rows_of(*call);
    const sql::TableSlot source = source_of(*call);

    duckdb::Parser parser;
    parser.ParseQuery(fmt::format(
        "SELECT COLUMNS(lambda name: lower(name) NOT IN ('window_start', 'window_end') AND NOT "
        "starts_with(name, 'weir_window_')), weir_window_first AS window_start, "
        "{}(weir_window_last, argument_{}) AS window_end FROM ({})",
        sql::window_end_function, name == "hop" ? 3 : 2, rows));
    ArgumentPlacer(*call, *source).walk(*parser.statements.front());
    auto subquery = duckdb::make_uniq<duckdb::SubqueryRef>(
        duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(
            std::move(parser.statements.front())));
    const auto* named = dynamic_cast<const duckdb::BaseTableRef*>(source.get());
    subquery->alias = !table->alias.empty() ? table->alias
                      : named != nullptr    ? named->table_name
                                            : name;
    subquery->column_name_alias = table->column_name_alias;
    subquery->sample = std::move(table->sample);
    if (reference.with_ordinality == duckdb::OrdinalityType::WITH_ORDINALITY) refuse_call(*call);
    table = std::move(subquery);
  }

  void leave_expression(sql::ExpressionSlot& slot) override {
    if (statement_.pinned == nullptr) return;
    std::string name;
    if (const auto* call = sql::as<duckdb::FunctionExpression>(*slot);
        call != nullptr && call->children.empty()) {
      name = call->function_name;
    } else if (const auto* word = sql::as<duckdb::ColumnRefExpression>(*slot);
               word != nullptr && !word->IsQualified()) {
      name = sql::to_lower(word->GetColumnName());
      if (!name.starts_with("current_") && name != "localtimestamp") return;
    }
    if (name == "now" || name == "current_timestamp" || name == "transaction_timestamp" ||
        name == "statement_timestamp") {
      sql::replace(slot, sql::call(sql::clock_function));
    } else if (name == "current_date" || name == "localtimestamp") {
      const auto type =
          name == "current_date" ? duckdb::LogicalType::DATE : duckdb::LogicalType::TIMESTAMP;
      sql::replace(slot, sql::cast_to(type, sql::call(sql::clock_function)));
    }
  }

  [[nodiscard]] bool is_routine(const std::string& name) const {
    TableAccess* const access = statement_.access();
    return access != nullptr &&
           !routines_named(access->definitions(), search_path_of(context_), name).empty();
  }

  [[noreturn]] static void refuse_call(const duckdb::FunctionExpression& call) {
    sql::raise(sql::Failure{
        sql::Condition::undefined_function,
        fmt::format("{} cannot be called with these arguments", call.function_name),
        "Write tumble(source, column, size), hop(source, column, slide, size) or "
        "session(source, column, gap, key, ...). The source is a name or a subquery."});
  }

  [[nodiscard]] std::string rows_of(const duckdb::FunctionExpression& call) const {
    const std::string& name = call.function_name;
    const size_t count = call.children.size();
    if (std::ranges::any_of(call.children,
                            [](const auto& argument) { return argument->HasAlias(); }))
      refuse_call(call);
    if (name == "tumble" && count == 3)
      return fixed_windows(fmt::format("{}(argument_1, argument_2)", sql::window_start_function));
    if (name == "hop" && count == 4)
      return fixed_windows(
          fmt::format("unnest({}(argument_1, argument_2, argument_3))", sql::hop_starts_function));
    if (name == "session" && count >= 3)
      return session_windows(count, statement_.pinned != nullptr);
    refuse_call(call);
  }

  static sql::TableSlot source_of(const duckdb::FunctionExpression& call) {
    duckdb::ParsedExpression& given = *call.children.front();
    if (auto* query = sql::as<duckdb::SubqueryExpression>(given);
        query != nullptr && query->subquery_type == duckdb::SubqueryType::SCALAR)
      return duckdb::make_uniq<duckdb::SubqueryRef>(std::move(query->subquery), "source");
    const auto* name = sql::as<duckdb::ColumnRefExpression>(given);
    if (name == nullptr || name->column_names.size() > 3) refuse_call(call);
    auto table = duckdb::make_uniq<duckdb::BaseTableRef>();
    const auto& parts = name->column_names;
    table->table_name = parts.back();
    if (parts.size() > 1) table->schema_name = parts.end()[-2];
    if (parts.size() > 2) table->catalog_name = parts.front();
    table->query_location = given.GetQueryLocation();
    return table;
  }

  duckdb::ClientContext& context_;
  const Statement& statement_ = *Statement::current(context_);
};

}  // namespace

void expand_time_windows(duckdb::ClientContext& context, duckdb::SQLStatement& statement) {
  WindowExpander(context).walk(statement);
}

}  // namespace weir::sql_streams
