#include "sql_streams/view_parser.hpp"

#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "dialect/dialect.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"
#include "dialect/query.hpp"
#include "dialect/sandbox.hpp"
#include "dialect/tree_walker.hpp"
#include "sql_streams/name_resolution.hpp"
#include "sql_streams/overloads.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/stream_database.hpp"
#include "sql_streams/stream_view.hpp"
#include "sql_streams/table_access.hpp"
#include "sql_streams/window_calls.hpp"

namespace weir::sql {
namespace {

/// Gives each name the schema in which the view's own search path finds it, so that the view means
/// the same to every reader.
class NameQualifier final : public TreeWalker {
 public:
  NameQualifier(const sql_streams::Statement& statement,
                const std::vector<std::string>& search_path)
      : names_(statement.names()), access_(statement.access()), search_path_(search_path) {}

 private:
  void leave_table(TableSlot& table) override {
    if (auto* named = dynamic_cast<duckdb::BaseTableRef*>(table.get())) {
      if (named->schema_name.empty() && !names_with_query(*table) &&
          !is_system_table(named->table_name)) {
        named->catalog_name = database_name;
        named->schema_name = schema_of(named->table_name);
      }
    } else if (auto* call = dynamic_cast<duckdb::TableFunctionRef*>(table.get())) {
      auto* function = dynamic_cast<duckdb::FunctionExpression*>(call->function.get());
      if (function != nullptr && !check_table_function(function->function_name)) {
        leave_expression(call->function);
      }
      if (function == nullptr || !equal_ignoring_case(function->function_name, "history")) return;
      for (ExpressionSlot& argument : function->children) {
        auto* name = dynamic_cast<duckdb::ColumnRefExpression*>(argument.get());
        if (name == nullptr || name->IsQualified()) continue;
        name->column_names.insert(name->column_names.begin(), schema_of(name->GetColumnName()));
      }
    }
  }

  void leave_expression(ExpressionSlot& slot) override {
    auto* function = dynamic_cast<duckdb::FunctionExpression*>(slot.get());
    if (function == nullptr || access_ == nullptr || !function->schema.empty() ||
        sql_streams::is_postgres_function(function->function_name)) {
      return;
    }
    const auto routines =
        sql_streams::routines_named(access_->definitions(), search_path_, function->function_name);
    if (routines.empty()) return;
    function->catalog = database_name;
    function->schema = routines.front()->schema;
  }

  [[nodiscard]] std::optional<std::string> find_home(const std::string& table) const {
    for (const std::string& wanted : search_path_) {
      auto schema = names_.find_schema(wanted);
      if (schema && (names_.find_keyed(*schema, table) || names_.find_table(*schema, table) ||
                     names_.find_view(*schema, table)))
        return schema;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_system_table(const std::string& table) const {
    const std::string name = to_lower(table);
    return name.starts_with("weir_") || name.starts_with("pg_") ? !find_home(table) : false;
  }

  [[nodiscard]] std::string schema_of(const std::string& table) const {
    if (auto schema = find_home(table)) return *schema;
    raise(refuse(Condition::undefined_table, R"(a view reads "{:.249}", which does not exist)",
                 table));
  }

  const sql_streams::TableNames names_;
  sql_streams::TableAccess* const access_;
  const std::vector<std::string>& search_path_;
};

struct DialectViewParser final : sql_streams::ViewParser {
  duckdb::unique_ptr<duckdb::SelectStatement> parse(duckdb::ClientContext& context,
                                                    const sql_streams::StoredView& view) override {
    const Query query = or_raise(Query::parse(view.query));
    auto tree = query.tree->Copy();
    if (tree->type != duckdb::StatementType::SELECT_STATEMENT) {
      raise(refuse(Condition::syntax_error, "a view must be a query"));
    }
    sql_streams::expand_time_windows(context, *tree);
    NameQualifier(*sql_streams::Statement::current(context), view.search_path).walk(*tree);
    sql_streams::respell_names(context, *tree);
    adapt(*tree, query.text);
    return duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(std::move(tree));
  }
};

}  // namespace

void install_view_parser(duckdb::ClientContext& context) {
  context.registered_state->GetOrCreate<DialectViewParser>(sql_streams::ViewParser::key);
}

}  // namespace weir::sql
