#include "dialect/user_calls.hpp"

#include <algorithm>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "dialect/syntax.hpp"

namespace weir::sql {
namespace {

/// The built-in functions that read the names of their arguments.
constexpr std::string_view takers_of_names[] = {"make_interval", "row",           "struct_insert",
                                                "struct_pack",   "struct_update", "union_value",
                                                "unlist",        "unnest"};

}  // namespace

void mark_call(ExpressionSlot& slot) {
  auto& function = slot->Cast<duckdb::FunctionExpression>();
  std::string& name = function.function_name;
  // The parser puts the functions that stand for syntax in `main`.
  if (std::ranges::contains(takers_of_names, name) || function.schema == DEFAULT_SCHEMA) return;
  if (!function.schema.empty() && !name.ends_with(qualified_call_mark)) name += qualified_call_mark;
  for (const ExpressionSlot& argument : function.children) {
    const std::string& alias = argument->GetAlias();
    if (alias.empty() || alias.starts_with(named_argument_mark)) continue;
    argument->SetAlias(std::string(named_argument_mark) + alias);
  }
}

void wrap_user_table_call(duckdb::TableRef& table) {
  ExpressionSlot& slot = table.Cast<duckdb::TableFunctionRef>().function;
  const auto& function = slot->Cast<duckdb::FunctionExpression>();
  if (function.function_name == user_rows_function && function.filter) return;
  if (table.alias.empty()) table.alias = function.function_name;
  mark_call(slot);
  ExpressionSlot wrapper = call(user_rows_function);
  wrapper->Cast<duckdb::FunctionExpression>().filter = std::move(slot);
  slot = std::move(wrapper);
}

}  // namespace weir::sql
