#include "ddl/immutability.hpp"

#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/query.hpp"
#include "row_plans/binding.hpp"
#include "sql_streams/routine_calls.hpp"

namespace weir::ddl {
namespace {

using duckdb::Expression;

/// Those that take or give a `timestamptz` without asking for the session's time zone.
constexpr std::string_view zoneless_functions[] = {"greatest", "isfinite", "least", "timezone",
                                                   "to_timestamp"};

bool has_zone(const duckdb::LogicalType& type) {
  return type.id() == duckdb::LogicalTypeId::TIMESTAMP_TZ;
}

/// As `'2026-01-01 00:00+01'` has.
bool is_text_with_offset(const Expression& operand) {
  if (operand.GetExpressionClass() != duckdb::ExpressionClass::BOUND_CONSTANT) return false;
  const duckdb::Value& value = operand.Cast<duckdb::BoundConstantExpression>().value;
  const std::string text = value.ToString();
  return value.IsNull() || text.ends_with("infinity") ||
         text.find_first_of("+-Z", text.find(':')) != std::string::npos;
}

bool is_immutable_cast(const duckdb::BoundCastExpression& cast) {
  return has_zone(cast.return_type) == has_zone(cast.child->return_type) ||
         is_text_with_offset(*cast.child);
}

bool is_immutable_call(const duckdb::BoundFunctionExpression& call) {
  if (const auto routine = sql_streams::routine_called(call.bind_info.get()))
    return routine->volatility == tables::Routine::Volatility::immutable;
  const std::string& name = call.function.name;
  if (call.function.stability != duckdb::FunctionStability::CONSISTENT && name != "error")
    return false;
  if (name == "age" && call.children.size() == 1) return false;
  const auto zoned = static_cast<size_t>(std::ranges::count_if(
      call.children, [](const auto& child) { return has_zone(child->return_type); }));
  if (std::ranges::contains(zoneless_functions, name) || (name == "-" && zoned == 2)) return true;
  if (zoned > 0) return false;
  return !has_zone(call.return_type) ||
         (!call.children.empty() && is_text_with_offset(*call.children[0]));
}

bool is_immutable_tree(const Expression& expression) {
  using enum duckdb::ExpressionClass;
  if (row_plans::input_read(expression) != nullptr) return true;
  const duckdb::ExpressionClass kind = expression.GetExpressionClass();
  bool holds = kind == BOUND_CAST
                   ? is_immutable_cast(expression.Cast<duckdb::BoundCastExpression>())
                   : kind != BOUND_FUNCTION ||
                         is_immutable_call(expression.Cast<duckdb::BoundFunctionExpression>());
  duckdb::ExpressionIterator::EnumerateChildren(
      expression, [&](const Expression& child) { holds = holds && is_immutable_tree(child); });
  return holds;
}

}  // namespace

bool is_immutable(row_plans::Machine& machine, const std::string& text, row_plans::Scope& scope) {
  const sql::Query query = sql::or_raise(sql::Query::parse("SELECT (" + text + ")"));
  const row_plans::BoundQuery bound(machine, query.tree->Copy(), query.text, scope);
  const duckdb::LogicalOperator& plan = *bound.bound.plan;
  // Anything else has a function that gives rows.
  return plan.children.size() == 1 && plan.children[0]->children.empty() &&
         is_immutable_tree(*plan.expressions.front());
}

}  // namespace weir::ddl
