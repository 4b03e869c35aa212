#include "ddl/immutability.hpp"

#include "dialect/duckdb_errors.hpp"
#include "dialect/query.hpp"
#include "dialect/time_windows.hpp"
#include "row_plans/binding.hpp"
#include "row_plans/bound_tree.hpp"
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
  if (sql::can_change(call)) return false;
  const auto zoned = static_cast<size_t>(std::ranges::count_if(
      call.children, [](const auto& child) { return has_zone(child->return_type); }));
  if (std::ranges::contains(zoneless_functions, name) || (name == "-" && zoned == 2)) return true;
  if (zoned > 0) return false;
  return !has_zone(call.return_type) ||
         (!call.children.empty() && is_text_with_offset(*call.children[0]));
}

bool is_immutable_plan(row_plans::Step& step);

bool is_immutable_node(Expression& node) {
  using row_plans::bound_as;
  if (row_plans::input_read(node) != nullptr) return true;
  if (const auto* cast = bound_as<duckdb::BoundCastExpression>(node))
    return is_immutable_cast(*cast);
  // The dialect makes these, as of `= ANY (array)`.
  if (const auto* subquery = bound_as<duckdb::BoundSubqueryExpression>(node))
    return is_immutable_plan(*subquery->subquery.plan);
  const auto* call = bound_as<duckdb::BoundFunctionExpression>(node);
  bool holds = call == nullptr || is_immutable_call(*call);
  if (Expression* body = row_plans::lambda_body(node))
    row_plans::visit_bound(*body,
                           [&](Expression& part) { holds = holds && is_immutable_node(part); });
  return holds;
}

bool is_immutable_plan(row_plans::Step& step) {
  bool holds = true;
  row_plans::visit_bound(step, [&](Expression& node) { holds = holds && is_immutable_node(node); });
  return holds && std::ranges::all_of(step.children,
                                      [](const auto& child) { return is_immutable_plan(*child); });
}

}  // namespace

bool is_immutable(row_plans::Machine& machine, const std::string& text, row_plans::Scope& scope) {
  const sql::Query query = sql::or_raise(sql::Query::parse("SELECT (" + text + ")"));
  const row_plans::BoundQuery bound(machine, query.tree->Copy(), query.text, scope);
  return is_immutable_plan(*bound.bound.plan);
}

}  // namespace weir::ddl
