#include "sql_streams/json_guard.hpp"

#include <duckdb/common/type_visitor.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_dependent_join.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_order.hpp>
#include <duckdb/planner/operator/logical_set_operation.hpp>

#include "dialect/jsonb.hpp"
#include "sql_streams/scan.hpp"

namespace weir::sql_streams {
namespace {

using namespace duckdb;  // Nearly every name here is DuckDB's.

/// A jsonb has just one spelling, and only a table or a cast gives one.
bool has_json(const LogicalType& type) {
  return TypeVisitor::Contains(
      type, [](const LogicalType& part) { return part.IsJSONType() && !sql::is_jsonb(part); });
}

bool reads_stream(const LogicalOperator& plan) {
  if (scan_plan_of(plan) != nullptr) return true;
  return std::ranges::any_of(plan.children, [](const auto& child) { return reads_stream(*child); });
}

[[noreturn]] void refuse(const string& name) {
  throw BinderException(
      "%s is JSON, which may mix kinds of value, so it cannot be compared, sorted or grouped as it "
      "is. Cast it, as in TRY_CAST(%s AS DOUBLE), or take its text with (%s ->> '$')",
      name, name, name);
}

/// For a value that is about to be compared.
void check_operand(const Expression& operand) {
  if (has_json(operand.return_type)) {
    refuse(operand.GetAlias().empty() ? "value" : operand.GetAlias());
  }
  if (operand.GetExpressionClass() != ExpressionClass::BOUND_CAST) return;
  // Only a cast that the user wrote has a place of its own in the query's text.
  const Expression& input = *operand.Cast<BoundCastExpression>().child;
  if (!operand.GetQueryLocation().IsValid() ||
      operand.GetQueryLocation() == input.GetQueryLocation()) {
    check_operand(input);
  }
}

void check_operands(const vector<unique_ptr<Expression>>& operands) {
  for (const auto& operand : operands) check_operand(*operand);
}

void check_order(const vector<BoundOrderByNode>& order) {
  for (const BoundOrderByNode& key : order) check_operand(*key.expression);
}

/// Checks the arguments that the named function compares.
void check_call(const string& name, const vector<unique_ptr<Expression>>& arguments) {
  static const std::set<string> compares_all{"!~~",
                                             "!~~*",
                                             "~~",
                                             "~~*",
                                             "~~~",
                                             "^@",
                                             "approx_count_distinct",
                                             "approx_top_k",
                                             "array_contains",
                                             "array_distinct",
                                             "array_has",
                                             "array_position",
                                             "array_sort",
                                             "contains",
                                             "ends_with",
                                             "greatest",
                                             "histogram",
                                             "ilike_escape",
                                             "least",
                                             "like_escape",
                                             "list_contains",
                                             "list_distinct",
                                             "list_has",
                                             "list_has_all",
                                             "list_has_any",
                                             "list_position",
                                             "list_reverse_sort",
                                             "list_sort",
                                             "max",
                                             "median",
                                             "min",
                                             "mode",
                                             "not_ilike_escape",
                                             "not_like_escape",
                                             "prefix",
                                             "quantile",
                                             "quantile_disc",
                                             "regexp_full_match",
                                             "regexp_matches",
                                             "starts_with",
                                             "suffix"};
  static const std::set<string> compares_second{
      "arg_max", "arg_max_null", "arg_min", "arg_min_null", "argmax", "argmin", "max_by", "min_by"};
  if (compares_all.contains(name)) check_operands(arguments);
  if (compares_second.contains(name) && arguments.size() > 1) check_operand(*arguments[1]);
}

void check_expression(const Expression& expression) {
  const ExpressionClass kind = expression.GetExpressionClass();
  if (kind == ExpressionClass::BOUND_COMPARISON || kind == ExpressionClass::BOUND_BETWEEN ||
      expression.type == ExpressionType::COMPARE_IN ||
      expression.type == ExpressionType::COMPARE_NOT_IN) {
    ExpressionIterator::EnumerateChildren(expression, check_operand);
  } else if (kind == ExpressionClass::BOUND_FUNCTION) {
    const auto& call = expression.Cast<BoundFunctionExpression>();
    check_call(call.function.name, call.children);
  } else if (kind == ExpressionClass::BOUND_AGGREGATE) {
    const auto& call = expression.Cast<BoundAggregateExpression>();
    check_call(call.function.name, call.children);
    if (call.IsDistinct()) check_operands(call.children);
    if (call.order_bys) check_order(call.order_bys->orders);
  } else if (kind == ExpressionClass::BOUND_WINDOW) {
    const auto& window = expression.Cast<BoundWindowExpression>();
    if (window.aggregate) check_call(window.aggregate->name, window.children);
    if (window.distinct) check_operands(window.children);
    check_operands(window.partitions);
    check_order(window.orders);
    check_order(window.arg_orders);
  }
  ExpressionIterator::EnumerateChildren(expression, check_expression);
}

void check_operator(LogicalOperator& step) {
  if (const auto* order = dynamic_cast<LogicalOrder*>(&step)) {
    check_order(order->orders);
  } else if (const auto* aggregate = dynamic_cast<LogicalAggregate*>(&step)) {
    check_operands(aggregate->groups);
  } else if (const auto* distinct = dynamic_cast<LogicalDistinct*>(&step)) {
    check_operands(distinct->distinct_targets);
    if (distinct->order_by) check_order(distinct->order_by->orders);
  } else if (const auto* join = dynamic_cast<LogicalComparisonJoin*>(&step)) {
    for (const JoinCondition& condition : join->conditions) {
      check_operand(*condition.left);
      check_operand(*condition.right);
    }
    // The comparison of a correlated IN or ANY is not among the conditions yet.
    if (const auto* correlated = dynamic_cast<const LogicalDependentJoin*>(join);
        correlated != nullptr && correlated->subquery_type == SubqueryType::ANY) {
      check_operands(correlated->expression_children);
      if (std::ranges::any_of(correlated->child_types, has_json)) refuse("value");
    }
  } else if (auto* set = dynamic_cast<LogicalSetOperation*>(&step)) {
    if (step.type != LogicalOperatorType::LOGICAL_UNION || !set->setop_all) {
      set->ResolveOperatorTypes();
      if (std::ranges::any_of(set->types, has_json)) refuse("value");
    }
  }
  LogicalOperatorVisitor::EnumerateExpressions(
      step, [](unique_ptr<Expression>* expression) { check_expression(**expression); });
  for (const auto& child : step.children) check_operator(*child);
}

}  // namespace

void refuse_json_as_text(LogicalOperator& plan) {
  if (reads_stream(plan)) check_operator(plan);
}

}  // namespace weir::sql_streams
