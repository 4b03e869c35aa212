#include <fmt/format.h>

#include <duckdb/function/aggregate/distributive_functions.hpp>
#include <numeric>

#include <duckdb/planner/expression_iterator.hpp>
#include "circuits/recomputation.hpp"
#include "view_plans/lowering.hpp"

namespace weir::view_plans {
namespace {

using circuits::Measure;
using duckdb::BoundAggregateExpression;
using duckdb::BoundColumnRefExpression;

std::optional<Measure::Kind> kind_of(const BoundAggregateExpression& call) {
  using enum Measure::Kind;
  const std::string& name = call.function.name;
  if (name == "count_star" || name == "count") return count;
  if (call.children.size() != 1) return std::nullopt;
  if (name == "min" || name == "bool_and") return least;
  if (name == "max" || name == "bool_or") return greatest;
  const LogicalType& type = call.return_type;
  const bool is_number = type == LogicalType::DOUBLE || type == LogicalType::BIGINT ||
                         type.InternalType() == duckdb::PhysicalType::INT128;
  if (!is_number || call.children[0]->return_type == LogicalType::UHUGEINT) return std::nullopt;
  if (name == "sum" || name == "integer_sum") return sum;
  if (name == "avg" || name == "exact_avg") return average;
  return std::nullopt;
}

Expression constant_of(duckdb::Value value) {
  return duckdb::make_uniq<duckdb::BoundConstantExpression>(std::move(value));
}

Items copies_of(const Flow& flow, const ColumnIds& ids) {
  Items items;
  for (const ColumnId id : ids) items.push_back({id, flow.column(id).reference()});
  return items;
}

/// The flow of an aggregation whose groups are the first columns of `input`.
Flow grouped(const Flow& input, const Items& groups, const Items& measures) {
  Flow result{.key = ColumnIds()};
  for (size_t place = 0; place < groups.size(); ++place) {
    result.columns.push_back(input.columns[place]);
    result.key->push_back(result.columns.back().id = groups[place].id);
  }
  for (const auto& [id, call] : measures) {
    result.columns.push_back(
        {id, call->Cast<BoundAggregateExpression>().function.name, call->return_type});
  }
  return result;
}

std::vector<size_t> first_places(size_t count) {
  std::vector<size_t> places(count);
  std::ranges::iota(places, 0);
  return places;
}

/// The first `group_count` columns of the scan are the groups.
circuits::Recomputation::Plan plan_aggregation(circuits::Recomputation::Plan scan,
                                               const circuits::Expressions& calls,
                                               const circuits::Types& types, size_t group_count) {
  enum : duckdb::idx_t { scanned = circuits::Recomputation::scan_index, groups, measures, results };
  const auto column = [](const LogicalType& type, duckdb::idx_t table, size_t place) -> Expression {
    return duckdb::make_uniq<BoundColumnRefExpression>(type, ColumnId(table, place));
  };
  auto aggregate =
      duckdb::make_uniq<duckdb::LogicalAggregate>(groups, measures, circuits::Expressions());
  circuits::Expressions outputs;
  for (size_t place = 0; place < group_count; ++place) {
    aggregate->groups.push_back(column(types[place], scanned, place));
    outputs.push_back(column(types[place], groups, place));
  }
  for (const Expression& call : calls) {
    outputs.push_back(column(call->return_type, measures, aggregate->expressions.size()));
    aggregate->expressions.push_back(call->Copy());
  }
  if (group_count > 0)
    aggregate->groups.push_back(column(LogicalType::BIGINT, scanned, types.size()));
  outputs.push_back(group_count > 0 ? column(LogicalType::BIGINT, groups, group_count)
                                    : constant_of(duckdb::Value::BIGINT(0)));
  aggregate->AddChild(std::move(scan));
  auto projection = duckdb::make_uniq<duckdb::LogicalProjection>(results, std::move(outputs));
  projection->AddChild(std::move(aggregate));
  return projection;
}

/// The binder reads a scalar subquery by `first`, and fails if it counts more than one row.
bool reads_one_row(const duckdb::LogicalAggregate& step) {
  const auto name_at = [&](size_t place) {
    return step.expressions[place]->Cast<BoundAggregateExpression>().function.name;
  };
  return step.groups.empty() && step.expressions.size() == 2 && name_at(0) == "first" &&
         name_at(1) == "count_star" && !step.expressions[0]->GetQueryLocation().IsValid();
}

}  // namespace

Flow Lowering::lower_aggregate(duckdb::LogicalAggregate& step, const ColumnIds& needed) {
  ColumnIds below;
  Items measures;
  for (const Expression& group : step.groups) add_ids(below, *group);
  for (const ColumnId id : needed) {
    if (id.table_index != step.aggregate_index) continue;
    measures.push_back({id, step.expressions[id.column_index]->Copy()});
    add_ids(below, *measures.back().expression);
    if (id.column_index == 0 && reads_one_row(step))
      measures.back().expression->Cast<BoundAggregateExpression>().function.name = "min";
  }
  if (std::optional<Flow> fused = lower_session_totals(step, measures)) return *std::move(fused);
  const Flow input = lower(*step.children[0], below);
  std::vector<duckdb::GroupingSet> sets(step.grouping_sets.begin(), step.grouping_sets.end());
  if (sets.empty()) {
    const std::vector<size_t> all = first_places(step.groups.size());
    sets.emplace_back(all.begin(), all.end());
  }

  std::vector<Flow> flows;
  for (const duckdb::GroupingSet& set : sets) {
    Items groups;
    for (const size_t place : set)
      groups.push_back({{step.group_index, place}, step.groups[place]->Copy()});
    const Flow flow = aggregate(input, groups, measures);
    Items items;
    for (const ColumnId id : needed) {
      if (flow.find(id)) {
        items.push_back({id, flow.column(id).reference()});
      } else if (id.table_index == step.group_index) {
        items.push_back(
            {id, constant_of(duckdb::Value(step.groups[id.column_index]->return_type))});
      } else {
        int64_t absent = 0;
        for (const size_t place : step.grouping_functions[id.column_index])
          absent = absent * 2 + (set.contains(place) ? 0 : 1);
        items.push_back({id, constant_of(duckdb::Value::BIGINT(absent))});
      }
    }
    flows.push_back(project(flow, std::move(items)));
  }
  return flows.size() == 1 ? flows.front() : unite(flows, needed);
}

bool can_total(const Items& measures) {
  return std::ranges::all_of(measures, [](const Item& item) {
    return kind_of(item.expression->Cast<BoundAggregateExpression>()).has_value();
  });
}

Flow Lowering::prepare_totals(const Flow& flow, const Items& groups, const Items& measures,
                              circuits::Aggregation& aggregation, circuits::Plan::Node& node) {
  Items items;
  for (const Item& group : groups) items.push_back({new_id(), group.expression->Copy()});
  const auto place_for = [&](const duckdb::Expression& expression) -> size_t {
    const auto found = std::ranges::find_if(
        items, [&](const Item& item) { return item.expression->Equals(expression); });
    if (found != items.end()) return found - items.begin();
    items.push_back({new_id(), expression.Copy()});
    return items.size() - 1;
  };
  std::string form;
  for (const Item& item : measures) {
    const auto& call = item.expression->Cast<BoundAggregateExpression>();
    Measure& measure = aggregation.measures.emplace_back(kind_of(call).value());
    measure.is_distinct = call.IsDistinct() && !call.children.empty();
    measure.type = call.return_type;
    measure.argument_type =
        call.children.empty() ? LogicalType::BOOLEAN : call.children[0]->return_type;
    if (!call.children.empty()) measure.argument = place_for(*call.children[0]);
    if (call.filter) measure.filter = place_for(*call.filter);
    form += fmt::format(" {}{}{}", std::to_underlying(measure.kind), measure.is_distinct ? "d" : "",
                        measure.argument.value_or(0));
    node.identity += fmt::format("{} {} {};", measure.type.ToString(), measure.argument.has_value(),
                                 measure.filter.value_or(SIZE_MAX));
  }
  Flow input = project(flow, std::move(items));
  aggregation.input = input.heading().types;
  aggregation.group_count = groups.size();
  aggregation.is_append_only = input.is_append_only;
  node.inputs = {input.node};
  node.state_form = fmt::format("{} {} {}{}", form_of(aggregation.input), groups.size(),
                                input.is_append_only, form);
  node.identity += fmt::format("{} {}", node.state_form, aggregation.session_gap.value_or(0));
  Flow result = grouped(input, groups, measures);
  result.is_append_only = input.is_append_only && measures.empty();
  return result;
}

Flow Lowering::aggregate(Flow flow, const Items& groups, const Items& measures,
                         int64_t (*copies)(int64_t, int64_t)) {
  if (!can_total(measures)) return recompute_aggregate(std::move(flow), groups, measures);
  circuits::Aggregation aggregation{.is_global = groups.empty(), .copies = copies};
  circuits::Plan::Node node{.name = copies != nullptr  ? "Compare sets"
                                    : measures.empty() ? "Distinct"
                                                       : "Aggregate"};
  flow = prepare_totals(flow, groups, measures, aggregation, node);
  const std::vector<size_t> key = first_places(groups.size());
  aggregation.expiry = expiry_by(flow, key, key.size());
  if (copies != nullptr) {
    flow.columns.resize(groups.size());
    flow.key.reset();
    node.identity.clear();
  }
  aggregation.waits_for_close =
      request.emits_on_close && aggregation.expiry && !flow.is_append_only;
  if (aggregation.waits_for_close) flow.hold_back_by(aggregation.expiry->column);
  node.detail = groups.empty() ? "" : "by " + names_at(flow, key);
  node.acts_alone = aggregation.is_global || aggregation.expiry;
  node.make = circuits::make_aggregate(std::move(aggregation));
  return add(std::move(flow), std::move(node));
}

Flow Lowering::recompute_aggregate(Flow flow, const Items& groups, const Items& measures) {
  Items items;
  for (const Item& group : groups) items.push_back({new_id(), group.expression->Copy()});
  auto rebound = std::make_shared<circuits::Expressions>();
  for (const Item& call : measures) {
    duckdb::ExpressionIterator::EnumerateChildren(
        *rebound->emplace_back(call.expression->Copy()), [&](Expression& slot) {
          const LogicalType type = slot->return_type;
          items.push_back({new_id(), std::move(slot)});
          slot = duckdb::make_uniq<BoundColumnRefExpression>(
              type, ColumnId(circuits::Recomputation::scan_index, items.size() - 1));
        });
  }
  flow = project(flow, std::move(items));
  circuits::Recomputation recomputation{.is_global = groups.empty(), .input = flow.heading()};
  circuits::Layout& layout = recomputation.layout;
  layout = {recomputation.input.types, flow.columns.size(), first_places(groups.size())};
  recomputation.expiry = expiry_by(flow, layout.key, layout.width);
  recomputation.plan = [rebound, types = layout.types, count = groups.size()](auto scan) {
    return plan_aggregation(std::move(scan), *rebound, types, count);
  };
  circuits::Plan::Node node{.name = "Recompute groups",
                            .detail = groups.empty() ? "" : "by " + names_at(flow, layout.key),
                            .inputs = {flow.node},
                            .state_form = form_of(layout),
                            .acts_alone = true};
  node.make = circuits::make_recomputation(std::move(recomputation));
  return add_stateful(grouped(flow, groups, measures), std::move(node));
}

Flow Lowering::distinct(const Flow& flow) {
  return flow.key ? flow : aggregate(flow, copies_of(flow, flow.ids()), {});
}

Flow Lowering::lower_distinct(duckdb::LogicalDistinct& step, const ColumnIds& needed) {
  ColumnIds targets;
  bool is_plain = true;
  for (const Expression& target : step.distinct_targets) {
    is_plain = is_plain && column_in(*target);
    add_ids(targets, *target);
  }
  if (is_plain && among(needed, targets, false).empty())
    return distinct(keep(lower(*step.children[0], targets), targets));
  const auto orders =
      step.order_by ? std::span(step.order_by->orders) : std::span<duckdb::BoundOrderByNode>();
  return rank(*step.children[0], needed, step.distinct_targets, orders, {.last = 1});
}

Flow Lowering::lower_difference(duckdb::LogicalSetOperation& operation) {
  const ColumnIds ids = outputs_of(operation);
  ColumnIds tagged = ids;
  std::vector<Flow> sides;
  for (const size_t side : {0, 1}) {
    Items tags;
    for (const size_t tag : {0, 1}) {
      if (side == 0) tagged.push_back(new_id());
      tags.push_back({tagged[ids.size() + tag], constant_of(duckdb::Value::BOOLEAN(tag == side))});
    }
    sides.push_back(keep(lower_as(*operation.children[side], ids, ids), ids, std::move(tags)));
  }
  const Flow both = unite(sides, tagged);
  Items counts;
  for (const ColumnId tag : std::span(tagged).last(2)) {
    counts.push_back({new_id(), duckdb::make_uniq<BoundAggregateExpression>(
                                    duckdb::CountStarFun::GetFunction(), circuits::Expressions(),
                                    both.column(tag).reference(), nullptr,
                                    duckdb::AggregateType::NON_DISTINCT)});
    counts.back().expression->Cast<BoundAggregateExpression>().function.name = "count_star";
  }
  using Copies = int64_t (*)(int64_t, int64_t);
  constexpr std::array<Copies, 4> rules{
      [](int64_t left, int64_t right) { return int64_t{left > 0 && right > 0}; },
      [](int64_t left, int64_t right) { return std::min(left, right); },
      [](int64_t left, int64_t right) { return int64_t{left > 0 && right == 0}; },
      [](int64_t left, int64_t right) { return std::max<int64_t>(left - right, 0); }};
  const size_t rule = (operation.type == duckdb::LogicalOperatorType::LOGICAL_EXCEPT ? 2 : 0) +
                      (operation.setop_all ? 1 : 0);
  Flow result = aggregate(both, copies_of(both, ids), counts, rules[rule]);
  if (!operation.setop_all) result.key = ids;
  return result;
}

}  // namespace weir::view_plans
