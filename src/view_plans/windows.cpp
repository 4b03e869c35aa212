#include <fmt/format.h>

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "circuits/recomputation.hpp"
#include "view_plans/lowering.hpp"

namespace weir::view_plans {
namespace {

using circuits::Ranking;
using duckdb::BoundWindowExpression;
using duckdb::ExpressionType;
using StepKind = duckdb::LogicalOperatorType;

std::optional<int64_t> whole_number(duckdb::ClientContext& context,
                                    const duckdb::Expression& expression) {
  duckdb::Value value;
  if (!expression.IsFoldable() || !expression.return_type.IsIntegral() ||
      !duckdb::ExpressionExecutor::TryEvaluateScalar(context, expression, value) ||
      value.IsNull() || !value.DefaultTryCastAs(LogicalType::BIGINT)) {
    return std::nullopt;
  }
  return value.GetValue<int64_t>();
}

/// The greatest `number` that the condition lets through, and whether it asks nothing else.
std::optional<std::pair<int64_t, bool>> bound_on(duckdb::ClientContext& context,
                                                 const duckdb::Expression& condition,
                                                 ColumnId number) {
  using Bound = std::pair<int64_t, bool>;
  if (const auto* between = bound_as<duckdb::BoundBetweenExpression>(condition);
      between != nullptr && column_in(*between->input) == number) {
    return whole_number(context, *between->upper).transform([](int64_t last) {
      return Bound(last, false);
    });
  }
  const auto* comparison = bound_as<duckdb::BoundComparisonExpression>(condition);
  if (comparison == nullptr) return std::nullopt;
  const bool is_flipped = column_in(*comparison->right) == number;
  if (!is_flipped && column_in(*comparison->left) != number) return std::nullopt;
  const std::optional<int64_t> limit =
      whole_number(context, is_flipped ? *comparison->left : *comparison->right);
  const ExpressionType sign =
      is_flipped ? duckdb::FlipComparisonExpression(condition.type) : condition.type;
  if (!limit || *limit < 0) return std::nullopt;
  if (sign == ExpressionType::COMPARE_LESSTHANOREQUALTO) return Bound(*limit, true);
  if (sign == ExpressionType::COMPARE_LESSTHAN) return Bound(*limit - 1, true);
  if (sign == ExpressionType::COMPARE_EQUAL) return Bound(*limit, *limit == 1);
  return std::nullopt;
}

int64_t count_in(const duckdb::BoundLimitNode& node, int64_t otherwise) {
  if (node.Type() == duckdb::LimitNodeType::UNSET) return otherwise;
  if (node.Type() != duckdb::LimitNodeType::CONSTANT_VALUE)
    refuse_construct("a LIMIT or an OFFSET that is not a constant number");
  return static_cast<int64_t>(std::min<duckdb::idx_t>(node.GetConstantValue(), INT64_MAX / 2));
}

bool is_sorted(const Step& step) {
  if (step.type == StepKind::LOGICAL_ORDER_BY) return true;
  return (step.type == StepKind::LOGICAL_PROJECTION || step.type == StepKind::LOGICAL_FILTER ||
          step.type == StepKind::LOGICAL_LIMIT) &&
         is_sorted(*step.children[0]);
}

circuits::Recomputation::Plan plan_windows(circuits::Recomputation::Plan scan,
                                           const circuits::Expressions& calls,
                                           const circuits::Types& types, size_t kept_count) {
  enum : duckdb::idx_t { scanned = circuits::Recomputation::scan_index, windows, results };
  const auto column = [](const LogicalType& type, duckdb::idx_t table, size_t place) -> Expression {
    return duckdb::make_uniq<duckdb::BoundColumnRefExpression>(type, ColumnId(table, place));
  };
  auto window = duckdb::make_uniq<duckdb::LogicalWindow>(windows);
  circuits::Expressions outputs;
  for (size_t place = 0; place < kept_count; ++place)
    outputs.push_back(column(types[place], scanned, place));
  for (const Expression& call : calls) {
    outputs.push_back(column(call->return_type, windows, window->expressions.size()));
    window->expressions.push_back(call->Copy());
    window->expressions.back()->Cast<BoundWindowExpression>().partitions.push_back(
        column(LogicalType::BIGINT, scanned, types.size()));
  }
  outputs.push_back(column(LogicalType::BIGINT, scanned, types.size()));
  window->AddChild(std::move(scan));
  auto projection = duckdb::make_uniq<duckdb::LogicalProjection>(results, std::move(outputs));
  projection->AddChild(std::move(window));
  return projection;
}

}  // namespace

Flow Lowering::lower_limit(duckdb::LogicalLimit& limit, Step& below, const ColumnIds& needed) {
  if (below.type == StepKind::LOGICAL_PROJECTION && is_sorted(below)) {
    ColumnIds read;
    Items items;
    for (const ColumnId id : needed) {
      items.push_back({id, below.expressions[id.column_index]->Copy()});
      add_ids(read, *items.back().expression);
    }
    return project(lower_limit(limit, *below.children[0], read), std::move(items));
  }
  const int64_t skipped = count_in(limit.offset_val, 0);
  const Ranking ranking{.skipped = skipped,
                        .last = skipped + count_in(limit.limit_val, INT64_MAX / 2)};
  if (below.type == StepKind::LOGICAL_ORDER_BY)
    return rank(*below.children[0], needed, {}, below.Cast<duckdb::LogicalOrder>().orders, ranking);
  if (is_sorted(below))
    refuse_construct("a LIMIT that takes its order from a subquery",
                     "Give it an ORDER BY of its own.");
  return rank(below, needed, {}, {}, ranking);
}

std::optional<Flow> Lowering::lower_top(duckdb::LogicalFilter& step, const ColumnIds& needed,
                                        std::vector<Expression>& conditions) {
  Step& below = *step.children[0];
  if (below.type != StepKind::LOGICAL_WINDOW || below.expressions.size() != 1) return std::nullopt;
  const auto& call = below.expressions[0]->Cast<BoundWindowExpression>();
  const ColumnId number(below.Cast<duckdb::LogicalWindow>().window_index, 0);
  const std::map<ExpressionType, Ranking::Kind> kinds{
      {ExpressionType::WINDOW_ROW_NUMBER, Ranking::Kind::row_number},
      {ExpressionType::WINDOW_RANK, Ranking::Kind::rank},
      {ExpressionType::WINDOW_RANK_DENSE, Ranking::Kind::dense_rank}};
  if (!kinds.contains(call.type) || !call.arg_orders.empty()) return std::nullopt;
  for (auto condition = conditions.begin(); condition != conditions.end(); ++condition) {
    const auto bound = bound_on(request.context, **condition, number);
    if (!bound) continue;
    if (bound->second) conditions.erase(condition);
    ColumnIds read = needed;
    for (const Expression& other : conditions) add_ids(read, *other);
    const Ranking ranking{.kind = kinds.at(call.type),
                          .last = bound->first,
                          .gives_number = std::erase(read, number) > 0};
    return rank(*below.children[0], read, call.partitions, call.orders, ranking, number);
  }
  return std::nullopt;
}

Flow Lowering::rank(Step& below, const ColumnIds& needed, std::span<const Expression> partitions,
                    std::span<const duckdb::BoundOrderByNode> orders, Ranking ranking,
                    ColumnId number) {
  ColumnIds read = needed;
  for (const Expression& partition : partitions) add_ids(read, *partition);
  for (const duckdb::BoundOrderByNode& order : orders) add_ids(read, *order.expression);
  Arrangement arrangement(*this, lower(below, read));
  for (const ColumnId id : needed) arrangement.add(id);
  for (const Expression& partition : partitions) arrangement.add_if_timed(*partition);
  arrangement.end_row();
  circuits::Layout& layout = ranking.layout;
  for (const Expression& partition : partitions) layout.key.push_back(arrangement.add(*partition));
  for (const duckdb::BoundOrderByNode& order : orders) {
    layout.sort.push_back({arrangement.add(*order.expression),
                           order.type == duckdb::OrderType::DESCENDING,
                           order.null_order == duckdb::OrderByNullType::NULLS_FIRST});
  }
  Flow flow = arrangement.finish(layout);
  ranking.is_append_only = flow.is_append_only;
  ranking.expiry = expiry_by(flow, layout.key, layout.width);
  circuits::Plan::Node node{
      .name = "Top",
      .detail = fmt::format("{}{}{}", ranking.last, layout.key.empty() ? "" : " by ",
                            names_at(flow, layout.key)),
      .inputs = {flow.node},
      .state_form = fmt::format("{} {}", form_of(layout), flow.is_append_only),
      .acts_alone = ranking.expiry.has_value()};
  ColumnIds key;
  for (const size_t place : layout.key) add_id(key, flow.columns[place].id);
  flow.keep_by_key(layout.width, layout.key);
  if (ranking.gives_number) flow.columns.push_back({number, "rank", LogicalType::BIGINT});
  const bool is_single = ranking.last - ranking.skipped == 1;
  if (ranking.kind == Ranking::Kind::row_number && (is_single || ranking.gives_number) &&
      among(key, flow.ids(), false).empty()) {
    if (!is_single) key.push_back(number);
    flow.key = key;
  }
  const bool keeps_one = !request.is_literal && ranking.is_append_only &&
                         ranking.kind == Ranking::Kind::row_number && is_single &&
                         ranking.last == 1;
  if (keeps_one) node.state_form += " one";
  node.make = (keeps_one ? circuits::make_first_row : circuits::make_ranking)(std::move(ranking));
  return add_stateful(std::move(flow), std::move(node));
}

Flow Lowering::lower_window(duckdb::LogicalWindow& window, const ColumnIds& needed) {
  ColumnIds kept;
  // The calls that are needed, by their partitions.
  std::vector<Items> sets;
  for (const ColumnId id : needed) {
    if (id.table_index != window.window_index) {
      kept.push_back(id);
      continue;
    }
    const auto& call = window.expressions[id.column_index]->Cast<BoundWindowExpression>();
    auto set = std::ranges::find_if(sets, [&](const Items& calls) {
      return call.PartitionsAreEquivalent(calls.front().expression->Cast<BoundWindowExpression>());
    });
    (set != sets.end() ? *set : sets.emplace_back()).push_back({id, call.Copy()});
  }
  const auto read_from = [&](size_t first_set) {
    ColumnIds read = kept;
    for (const Items& calls : std::span(sets).subspan(first_set)) {
      for (const Item& call : calls) add_ids(read, *call.expression);
    }
    return read;
  };
  Flow flow = lower(*window.children[0], read_from(0));
  if (!sets.empty() && finds_sessions(window)) return sessions(std::move(flow), kept, window);
  for (size_t set = 0; set < sets.size(); ++set) {
    flow = recompute_window(std::move(flow), read_from(set + 1), sets[set]);
    for (const Item& call : sets[set]) kept.push_back(call.id);
  }
  return flow;
}

Flow Lowering::recompute_window(Flow flow, const ColumnIds& needed, const Items& calls) {
  const auto& partitions = calls.front().expression->Cast<BoundWindowExpression>().partitions;
  Arrangement arrangement(*this, std::move(flow));
  size_t kept_count = 0;
  for (const ColumnId id : needed) kept_count = arrangement.add(id) + 1;
  for (const Expression& partition : partitions) arrangement.add_if_timed(*partition);
  auto rebound = std::make_shared<circuits::Expressions>();
  for (const Item& call : calls) {
    auto& copy = rebound->emplace_back(call.expression->Copy())->Cast<BoundWindowExpression>();
    copy.partitions.clear();
    copy.partitions_stats.clear();
    duckdb::ExpressionIterator::EnumerateChildren(copy, [&](Expression& slot) {
      if (slot->IsFoldable()) return;
      slot = duckdb::make_uniq<duckdb::BoundColumnRefExpression>(
          slot->return_type, ColumnId(circuits::Recomputation::scan_index, arrangement.add(*slot)));
    });
  }
  arrangement.end_row();
  circuits::Recomputation recomputation;
  circuits::Layout& layout = recomputation.layout;
  for (const Expression& partition : partitions) layout.key.push_back(arrangement.add(*partition));
  flow = arrangement.finish(layout);
  recomputation.input = flow.heading();
  recomputation.expiry = expiry_by(flow, layout.key, layout.width);
  recomputation.plan =
      [rebound, types = circuits::Types(layout.row_types().begin(), layout.row_types().end()),
       kept_count](auto scan) {
        return plan_windows(std::move(scan), *rebound, types, kept_count);
      };
  circuits::Plan::Node node{.name = "Recompute partitions",
                            .detail = layout.key.empty() ? "" : "by " + names_at(flow, layout.key),
                            .inputs = {flow.node},
                            .state_form = form_of(layout),
                            .acts_alone = true};
  flow.keep_by_key(kept_count, layout.key);
  for (const auto& [id, call] : calls) flow.columns.push_back({id, "window", call->return_type});
  node.make = circuits::make_recomputation(std::move(recomputation));
  return add_stateful(std::move(flow), std::move(node));
}

}  // namespace weir::view_plans
