#include "circuits/sessions.hpp"

#include <duckdb/function/aggregate/distributive_function_utils.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include <numeric>
#include "dialect/duckdb_errors.hpp"
#include "dialect/time_windows.hpp"
#include "dialect/value_functions.hpp"
#include "view_plans/lowering.hpp"
#include "view_plans/times.hpp"

namespace weir::view_plans {
namespace {

using duckdb::BoundWindowExpression;

/// `session` is written as the least and the greatest time, in the order of a marker.
const duckdb::BoundFunctionExpression* marker_in(const Step& step) {
  if (step.type != duckdb::LogicalOperatorType::LOGICAL_WINDOW) return nullptr;
  const auto& orders = step.expressions[0]->Cast<BoundWindowExpression>().orders;
  const auto* marker =
      orders.empty() ? nullptr : bound_as<duckdb::BoundFunctionExpression>(*orders[0].expression);
  return marker != nullptr && marker->function.name == sql::session_gap_function ? marker : nullptr;
}

int64_t gap_of(duckdb::ClientContext& context, const Step& window) {
  if (const int64_t gap = length_of(context, *marker_in(window)->children[1]).value_or(0); gap > 0)
    return gap;
  sql::raise(
      sql::refuse(sql::Condition::invalid_parameter_value,
                  "a session's gap must be a constant above zero, in days or smaller units"));
}

/// Has the expression read what the projection reads. False if that would mean computing more than
/// a window's end in its place.
bool read_through(Expression& slot, const Step& projection) {
  const std::optional<ColumnId> id = column_in(*slot);
  if (id && id->table_index == projection.Cast<duckdb::LogicalProjection>().table_index) {
    slot = projection.expressions[id->column_index]->Copy();
    const auto* call = bound_as<duckdb::BoundFunctionExpression>(*slot);
    return column_in(*slot) || (call != nullptr && call->function.name == sql::window_end_function);
  }
  bool is_plain = true;
  duckdb::ExpressionIterator::EnumerateChildren(
      *slot, [&](Expression& child) { is_plain &= read_through(child, projection); });
  return is_plain;
}

bool is_projection(const Step& step) {
  return step.type == duckdb::LogicalOperatorType::LOGICAL_PROJECTION;
}

/// Whether two expressions over the step's columns are the same.
bool are_same(const duckdb::Expression& one, const duckdb::Expression& other, const Step& step) {
  if (one.Equals(other)) return true;
  if (!is_projection(step)) return false;
  std::array<Expression, 2> below{one.Copy(), other.Copy()};
  for (Expression& expression : below) std::ignore = read_through(expression, step);
  return below[0]->Equals(*below[1]);
}

/// Whether it is a session's start or its end.
bool is_bound(const duckdb::Expression& expression, const duckdb::LogicalWindow& window) {
  const auto* call = bound_as<duckdb::BoundFunctionExpression>(expression);
  const bool is_end = call != nullptr && call->function.name == sql::window_end_function;
  const std::optional<ColumnId> id = column_in(is_end ? *call->children[0] : expression);
  return id && id->table_index == window.window_index;
}

/// Whether the groups are just the sessions' key, with their start, their end or both.
bool are_sessions(const Items& groups, const duckdb::LogicalWindow& window) {
  const auto& partitions = window.expressions[0]->Cast<BoundWindowExpression>().partitions;
  std::vector<bool> is_grouped;
  for (const Expression& partition : partitions) is_grouped.push_back(partition->IsFoldable());
  bool has_bound = false;
  for (const Item& group : groups) {
    if (is_bound(*group.expression, window)) {
      has_bound = true;
      continue;
    }
    const auto partition = std::ranges::find_if(partitions, [&](const Expression& one) {
      return are_same(*one, *group.expression, *window.children[0]);
    });
    if (partition == partitions.end()) return false;
    is_grouped[partition - partitions.begin()] = true;
  }
  return has_bound && !std::ranges::contains(is_grouped, false);
}

}  // namespace

bool finds_sessions(const Step& step) { return marker_in(step) != nullptr; }

Flow Lowering::sessions(Flow flow, const ColumnIds& needed, duckdb::LogicalWindow& window) {
  const auto& call = window.expressions[0]->Cast<BoundWindowExpression>();
  circuits::Sessioning sessioning{.gap = gap_of(request.context, window)};
  Arrangement arrangement(*this, std::move(flow));
  for (const ColumnId id : needed) arrangement.add(id);
  const size_t time = arrangement.add(*marker_in(window)->children[0]);
  arrangement.end_row();
  circuits::Layout& layout = sessioning.layout;
  layout.sort = {{time}};
  for (const Expression& partition : call.partitions)
    layout.key.push_back(arrangement.add(*partition));
  flow = arrangement.finish(layout);
  const Column dated = flow.columns[time];
  if (dated.frontier) sessioning.expiry = rely_on(*dated.frontier);
  sessioning.waits_for_close = request.emits_on_close && dated.frontier;
  circuits::Plan::Node node{.name = "Sessions",
                            .detail = layout.key.empty() ? "" : "by " + names_at(flow, layout.key),
                            .inputs = {flow.node},
                            .state_form = form_of(layout),
                            .acts_alone = dated.frontier.has_value()};
  flow.keep_by_key(layout.width, {});
  flow.is_append_only = sessioning.waits_for_close;
  flow.columns.push_back({{window.window_index, 0}, "first", dated.type});
  flow.columns.push_back({{window.window_index, 1},
                          "last",
                          dated.type,
                          dated.frontier.transform(
                              [&](const Frontier& one) { return one.plus(1 - sessioning.gap); })});
  node.make = circuits::make_sessions(std::move(sessioning));
  return add(std::move(flow), std::move(node));
}

std::optional<Flow> Lowering::lower_session_totals(duckdb::LogicalAggregate& step,
                                                   const Items& measures) {
  if (request.is_literal || step.grouping_sets.size() > 1 || !step.grouping_functions.empty() ||
      !can_total(measures))
    return std::nullopt;
  Items groups;
  Items totals;
  for (const Expression& group : step.groups)
    groups.push_back({{step.group_index, groups.size()}, group->Copy()});
  for (const Item& measure : measures) totals.push_back({measure.id, measure.expression->Copy()});
  Step* below = step.children[0].get();
  for (; is_projection(*below); below = below->children[0].get()) {
    for (Items* items : {&groups, &totals}) {
      for (Item& item : *items) {
        if (!read_through(item.expression, *below)) return std::nullopt;
      }
    }
  }
  if (!finds_sessions(*below)) return std::nullopt;
  auto& window = below->Cast<duckdb::LogicalWindow>();
  ColumnIds read;
  for (const Item& total : totals) {
    if (total.expression->Cast<duckdb::BoundAggregateExpression>().IsDistinct())
      return std::nullopt;
    add_ids(read, *total.expression);
  }
  if (std::ranges::contains(read, window.window_index, &ColumnId::table_index) ||
      !are_sessions(groups, window))
    return std::nullopt;

  for (const Item& group : groups) {
    if (!is_bound(*group.expression, window)) add_ids(read, *group.expression);
  }
  ColumnIds all = read;
  add_ids(all, *window.expressions[0]);
  Flow flow = lower(*window.children[0], all);
  if (!flow.is_append_only)
    return aggregate(sessions(std::move(flow), read, window), groups, totals);
  return total_sessions(flow, window, std::move(groups), std::move(totals));
}

Flow Lowering::total_sessions(const Flow& input, const duckdb::LogicalWindow& window, Items groups,
                              Items totals) {
  const duckdb::BoundFunctionExpression& marker = *marker_in(window);
  const duckdb::Expression& time = *marker.children[0];
  const int64_t gap = gap_of(request.context, window);
  Items outputs;
  Items keys;
  ColumnIds unique;
  for (Item& group : groups) {
    unique.push_back(group.id);
    if (is_bound(*group.expression, window)) {
      outputs.push_back(std::move(group));
      continue;
    }
    outputs.push_back({group.id, duckdb::make_uniq<duckdb::BoundColumnRefExpression>(
                                     group.expression->return_type, group.id)});
    keys.push_back(std::move(group));
  }
  for (const Item& total : totals)
    outputs.push_back({total.id, duckdb::make_uniq<duckdb::BoundColumnRefExpression>(
                                     total.expression->return_type, total.id)});
  std::vector<size_t> key(keys.size());
  std::ranges::iota(key, 0);
  sql::BoundArguments rounded;
  for (const Expression& argument : marker.children) rounded.push_back(argument->Copy());
  keys.push_back(
      {new_id(), sql::bind_call(request.context, sql::window_start_function, std::move(rounded))});
  for (const duckdb::idx_t bound : {0, 1}) {
    circuits::Expressions arguments;
    arguments.push_back(time.Copy());
    totals.push_back({{window.window_index, bound},
                      duckdb::FunctionBinder(request.context)
                          .BindAggregateFunction(bound == 0 ? duckdb::MinFunction::GetFunction()
                                                            : duckdb::MaxFunction::GetFunction(),
                                                 std::move(arguments))});
  }

  circuits::Aggregation aggregation{.session_gap = gap};
  circuits::Plan::Node node{.name = "Session totals"};
  Flow flow = prepare_totals(input, keys, totals, aggregation, node);
  flow.keep_by_key(flow.columns.size(), {});
  if (const std::optional<Frontier> frontier = frontier_of(request.context, time, input)) {
    aggregation.expiry = {.frontier = rely_on(*frontier)};
    flow.columns.back().frontier = frontier->plus(1 - gap);
    flow.is_append_only = aggregation.waits_for_close = request.emits_on_close;
    node.acts_alone = true;
  }
  node.detail = key.empty() ? "" : "by " + names_at(flow, key);
  node.make = circuits::make_session_aggregate(std::move(aggregation));
  flow = project(add(std::move(flow), std::move(node)), std::move(outputs));
  flow.key = unique;
  return flow;
}

}  // namespace weir::view_plans
