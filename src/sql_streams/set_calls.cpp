#include "sql_streams/set_calls.hpp"

#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "dialect/syntax.hpp"
#include "sql_streams/overloads.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/table_access.hpp"

namespace weir::sql_streams {
namespace {

class SetCallMover final : public sql::TreeWalker {
 public:
  SetCallMover(duckdb::ClientContext& context, TableAccess& access)
      : context_(context), access_(access) {}

 private:
  static constexpr const char* moved_name = "weir_set";

  void leave_expression(sql::ExpressionSlot& expression) override {
    auto* const subquery = sql::as<duckdb::SubqueryExpression>(*expression);
    if (subquery != nullptr) enter_relation(*subquery->subquery->node);
  }

  void enter_relation(duckdb::QueryNode& query) override {
    auto* const select = dynamic_cast<duckdb::SelectNode*>(&query);
    if (select == nullptr || select->select_list.size() != 1 || select->where_clause ||
        select->from_table->type != duckdb::TableReferenceType::EMPTY_FROM) {
      return;
    }
    sql::ExpressionSlot& item = select->select_list.front();
    const auto* const call = sql::as<duckdb::FunctionExpression>(*item);
    if (call == nullptr || call->is_operator) return;
    const std::vector<tables::RoutineHandle> routines =
        routines_named(access_.definitions(),
                       call->schema.empty() ? search_path_of(context_) : std::vector{call->schema},
                       call->function_name);
    const auto fits = [&](const tables::RoutineHandle& routine) {
      return routine->returns == tables::Routine::Returns::set &&
             (routine->outputs.size() > 1) == (routines.front()->outputs.size() > 1);
    };
    if (routines.empty() || !std::ranges::all_of(routines, fits)) return;
    move(*select, item, routines.front()->outputs.size() > 1);
  }

  /// The name of a table stands for a struct of its columns, unless a column has it.
  static void move(duckdb::SelectNode& select, sql::ExpressionSlot& item, bool gives_records) {
    auto table = duckdb::make_uniq<duckdb::TableFunctionRef>();
    table->alias = moved_name;
    if (!gives_records) table->column_name_alias = {moved_name};
    const std::string name = item->HasAlias()
                                 ? item->GetAlias()
                                 : item->Cast<duckdb::FunctionExpression>().function_name;
    table->function =
        std::exchange(item, duckdb::make_uniq<duckdb::ColumnRefExpression>(moved_name));
    table->function->ClearAlias();
    item->SetAlias(name);
    select.from_table = std::move(table);
  }

  duckdb::ClientContext& context_;
  TableAccess& access_;
};

}  // namespace

void move_set_calls(duckdb::ClientContext& context, duckdb::SQLStatement& statement) {
  TableAccess* const access = Statement::current(context)->access();
  if (access != nullptr) SetCallMover(context, *access).walk(statement);
}

}  // namespace weir::sql_streams
