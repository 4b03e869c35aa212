#include "circuits/threshold.hpp"
#include "view_plans/lowering.hpp"
#include "view_plans/times.hpp"

namespace weir::view_plans {

Flow Lowering::lower_filter(duckdb::LogicalFilter& step, const ColumnIds& needed) {
  duckdb::vector<Expression> conditions;
  for (const Expression& condition : step.expressions) conditions.push_back(condition->Copy());
  duckdb::LogicalFilter::SplitPredicates(conditions);
  std::optional<Flow> flow = lower_top(step, needed, conditions);
  ColumnIds below = needed;
  for (const Expression& condition : conditions) add_ids(below, *condition);
  if (!flow) flow = lower(*step.children[0], below);

  const auto timed = std::ranges::stable_partition(
      conditions, [](const Expression& one) { return !reads_clock(*one); });
  Flow filtered = filter(*std::move(flow), {conditions.begin(), timed.begin()});
  for (auto next = timed.begin(); next != timed.end(); ++next) {
    ColumnIds later = needed;
    for (const Expression& condition : std::span(next + 1, timed.end())) add_ids(later, *condition);
    filtered = filter_by_clock(std::move(filtered), **next, later);
  }
  return filtered;
}

Flow Lowering::filter_by_clock(Flow flow, const duckdb::Expression& condition,
                               const ColumnIds& needed) {
  using enum duckdb::ExpressionType;
  const auto* comparison = bound_as<duckdb::BoundComparisonExpression>(condition);
  // Resolving it says what is wrong.
  if (comparison == nullptr) return filter(std::move(flow), condition.Copy());
  const bool is_flipped = reads_clock(*comparison->left);
  const duckdb::Expression& value = is_flipped ? *comparison->right : *comparison->left;
  const Expression formula =
      as_clock_formula(request.context, is_flipped ? *comparison->left : *comparison->right);
  const auto sign = is_flipped ? duckdb::FlipComparisonExpression(condition.type) : condition.type;
  const std::vector signs =
      sign == COMPARE_EQUAL ? std::vector{COMPARE_GREATERTHANOREQUALTO, COMPARE_LESSTHANOREQUALTO}
                            : std::vector{sign};
  if (!formula || sign == COMPARE_NOTEQUAL || sign == COMPARE_DISTINCT_FROM ||
      sign == COMPARE_NOT_DISTINCT_FROM)
    return filter(std::move(flow), condition.Copy());

  plan.reads_clock = true;
  ColumnIds kept = needed;
  if (signs.size() > 1) add_ids(kept, value);
  for (const duckdb::ExpressionType one : signs) {
    circuits::Threshold threshold{
        .admits = one == COMPARE_LESSTHAN || one == COMPARE_LESSTHANOREQUALTO,
        .is_inclusive = one == COMPARE_GREATERTHAN || one == COMPARE_LESSTHANOREQUALTO,
        .is_append_only = flow.is_append_only,
        .formula = formula->Copy()};
    Arrangement arrangement(*this, flow);
    for (const ColumnId id : kept) arrangement.add(id);
    arrangement.end_row();
    const size_t place = arrangement.add(value);
    threshold.layout.sort = {{place}};
    threshold.layout.strict = {place};
    flow = arrangement.finish(threshold.layout);
    circuits::Plan::Node node{.name = threshold.admits ? "Admit by clock" : "Expire by clock",
                              .detail = flow.columns[place].name,
                              .inputs = {flow.node},
                              .state_form = form_of(threshold.layout),
                              .acts_alone = true};
    flow.columns.resize(kept.size());
    for (Column& column : flow.columns) column.frontier.reset();
    if (flow.key && among(*flow.key, kept).size() < flow.key->size()) flow.key.reset();
    flow.is_append_only &= threshold.admits;
    node.make = circuits::make_threshold(std::move(threshold));
    flow = add(std::move(flow), std::move(node));
  }
  return flow;
}

}  // namespace weir::view_plans
