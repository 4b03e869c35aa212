#include "sql_streams/ranking.hpp"

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/filter/constant_filter.hpp>
#include <duckdb/planner/filter/dynamic_filter.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/operator/logical_top_n.hpp>

#include "sql_streams/scan.hpp"

namespace weir::sql_streams {
namespace {

using namespace duckdb;  // Nearly every name here is DuckDB's.

struct Rankable {
  ScanPlan* plan;
  SystemColumn column;
};

/// The scan whose offset or timestamp `key` is, if the steps down to it treat each row by itself.
std::optional<Rankable> trace_key(const Expression& key, const LogicalOperator& input) {
  if (key.GetExpressionClass() != ExpressionClass::BOUND_COLUMN_REF) return std::nullopt;
  const size_t place = key.Cast<BoundColumnRefExpression>().binding.column_index;
  if (input.type == LogicalOperatorType::LOGICAL_FILTER) return trace_key(key, *input.children[0]);
  if (input.type == LogicalOperatorType::LOGICAL_PROJECTION) {
    return trace_key(*input.expressions[place], *input.children[0]);
  }
  ScanPlan* const plan = scan_plan_of(input);
  if (plan == nullptr) return std::nullopt;
  const auto column =
      plan->table.system_column(input.Cast<LogicalGet>().GetColumnIds()[place].GetPrimaryIndex());
  if (column != SystemColumn::offset && column != SystemColumn::timestamp) return std::nullopt;
  return Rankable{plan, *column};
}

void rank_by(LogicalTopN& top) {
  const BoundOrderByNode& first = top.orders.front();
  const auto scan = trace_key(*first.expression, *top.children[0]);
  if (!scan) return;
  // DuckDB only sets the filter's constant, and leaves the comparing to the scan.
  top.dynamic_filter = make_shared_ptr<DynamicFilterData>();
  top.dynamic_filter->filter =
      make_uniq<ConstantFilter>(ExpressionType::COMPARE_EQUAL, Value::BIGINT(0));
  scan->plan->ranking = {.column = scan->column,
                         .is_descending = first.type == OrderType::DESCENDING,
                         .rows = top.limit + top.offset,
                         .wants_ties = top.orders.size() > 1,
                         .boundary = top.dynamic_filter};
}

/// The greatest of all rows is the greatest of the first row in descending order.
void limit_to_extreme(LogicalAggregate& aggregate) {
  if (!aggregate.groups.empty() || aggregate.expressions.size() != 1) return;
  const auto& call = aggregate.expressions.front()->Cast<BoundAggregateExpression>();
  const bool is_max = call.function.name == "max";
  if ((!is_max && call.function.name != "min") || call.children.size() != 1 || call.filter ||
      !trace_key(*call.children.front(), *aggregate.children[0])) {
    return;
  }
  vector<BoundOrderByNode> order;
  order.emplace_back(is_max ? OrderType::DESCENDING : OrderType::ASCENDING,
                     OrderByNullType::NULLS_LAST, call.children.front()->Copy());
  auto top = make_uniq<LogicalTopN>(std::move(order), 1U, 0U);
  top->AddChild(std::move(aggregate.children[0]));
  aggregate.children[0] = std::move(top);
}

bool shows_order(const unique_ptr<Expression>& aggregate) {
  constexpr std::string_view names[] = {"any_value", "arbitrary",    "array_agg",
                                        "first",     "group_concat", "last",
                                        "list",      "listagg",      "string_agg"};
  return std::ranges::contains(names, aggregate->Cast<BoundAggregateExpression>().function.name);
}

void mark_unordered(LogicalOperator& step, bool is_unordered) {
  if (ScanPlan* const plan = scan_plan_of(step)) plan->is_unordered = is_unordered;
  switch (step.type) {
    using enum LogicalOperatorType;
    case LOGICAL_AGGREGATE_AND_GROUP_BY:
      is_unordered = std::ranges::none_of(step.expressions, shows_order);
      break;
    case LOGICAL_ORDER_BY:
    case LOGICAL_TOP_N:
      is_unordered = true;
      break;
    case LOGICAL_COMPARISON_JOIN:
      mark_unordered(*step.children[0], is_unordered);
      return mark_unordered(*step.children[1], true);
    case LOGICAL_DELIM_JOIN:
    case LOGICAL_FILTER:
    case LOGICAL_PROJECTION:
    case LOGICAL_UNION:
    case LOGICAL_UNNEST:
      break;
    default:
      is_unordered = false;
  }
  for (const auto& input : step.children) mark_unordered(*input, is_unordered);
}

}  // namespace

void free_scan_order(LogicalOperator& plan) { mark_unordered(plan, false); }

void rank_scans(LogicalOperator& plan) {
  if (plan.type == LogicalOperatorType::LOGICAL_TOP_N) rank_by(plan.Cast<LogicalTopN>());
  if (plan.type == LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY) {
    limit_to_extreme(plan.Cast<LogicalAggregate>());
  }
  for (const auto& input : plan.children) rank_scans(*input);
}

}  // namespace weir::sql_streams
