#include "view_plans/flow.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include "circuits/stateless.hpp"
#include "circuits/threshold.hpp"
#include "dialect/duckdb_errors.hpp"
#include "view_plans/times.hpp"

namespace weir::view_plans {
namespace {

constexpr size_t max_nodes = 4000;
constexpr size_t max_name_bytes = 60;

void replace_references(Expression& slot, const Flow& flow) {
  if (const std::optional<ColumnId> id = column_in(*slot)) {
    slot = duckdb::make_uniq<duckdb::BoundReferenceExpression>(
        flow.column(*id).name, slot->return_type, flow.place_of(*id));
    return;
  }
  duckdb::ExpressionIterator::EnumerateChildren(
      *slot, [&](Expression& child) { replace_references(child, flow); });
}

std::string name_for(const duckdb::Expression& expression, const Flow& flow) {
  if (const std::optional<ColumnId> id = column_in(expression); id && !expression.HasAlias())
    return flow.column(*id).name;
  std::string name = expression.GetName();
  while (name.size() > max_name_bytes ||
         (!name.empty() && (name.back() & 0x80) != 0 && name.size() > max_name_bytes - 4))
    name.pop_back();
  return name;
}

}  // namespace

void refuse_construct(std::string_view construct, std::string_view advice) {
  sql::raise(sql::Failure{
      sql::Condition::feature_not_supported,
      fmt::format("{} cannot be kept up to date incrementally{}", construct, refresh_advice),
      fmt::format("{}{}WITH (refresh = '1 minute') recomputes any query on a schedule.", advice,
                  advice.empty() ? "" : " ")});
}

std::optional<ColumnId> column_in(const duckdb::Expression& expression) {
  const auto* reference = bound_as<duckdb::BoundColumnRefExpression>(expression);
  return reference != nullptr ? std::optional(reference->binding) : std::nullopt;
}

void add_id(ColumnIds& ids, ColumnId id) {
  if (!std::ranges::contains(ids, id)) ids.push_back(id);
}

void add_ids(ColumnIds& ids, const duckdb::Expression& reader) {
  if (const std::optional<ColumnId> id = column_in(reader)) return add_id(ids, *id);
  duckdb::ExpressionIterator::EnumerateChildren(
      reader, [&](const duckdb::Expression& child) { add_ids(ids, child); });
}

Expression Column::reference() const {
  return duckdb::make_uniq<duckdb::BoundColumnRefExpression>(name, type, id);
}

std::optional<size_t> Flow::find(ColumnId id) const {
  const auto found = std::ranges::find(columns, id, &Column::id);
  return found == columns.end() ? std::nullopt : std::optional<size_t>(found - columns.begin());
}

ColumnIds Flow::ids() const {
  return columns | std::views::transform(&Column::id) | std::ranges::to<ColumnIds>();
}

circuits::Heading Flow::heading() const {
  circuits::Heading heading;
  for (const Column& column : columns) {
    heading.names.push_back(column.name);
    heading.types.push_back(column.type);
  }
  return heading;
}

void Flow::hold_back_by(size_t place) {
  for (Column& column : columns) {
    const bool moves_with_it =
        &column == &columns[place] || (column.kin != 0 && column.kin == columns[place].kin);
    if (!moves_with_it) column.frontier.reset();
  }
  is_append_only = true;
}

void Flow::keep_by_key(size_t width, std::span<const size_t> places) {
  columns.resize(width);
  for (size_t place = 0; place < width; ++place) {
    if (!std::ranges::contains(places, place)) columns[place].frontier.reset();
  }
  if (key && !std::ranges::all_of(*key, [this](ColumnId id) { return find(id).has_value(); }))
    key.reset();
  is_append_only = false;
}

Expression Flow::resolve(const duckdb::Expression& expression) const {
  if (reads_clock(expression)) {
    refuse_construct("this use of now()",
                     "Compare a column with now() and constants in WHERE, as in ts > now() - "
                     "INTERVAL '1 hour'.");
  }
  Expression copy = expression.Copy();
  replace_references(copy, *this);
  return copy;
}

Flow Builder::add(Flow flow, circuits::Plan::Node node) {
  if (plan.nodes.size() == max_nodes) {
    sql::raise(sql::refuse(sql::Condition::statement_too_complex,
                           "a view can have {} operators at most", max_nodes));
  }
  if (!node.identity.empty() && !request.is_literal) {
    flow.node =
        shared_nodes_.try_emplace({node.name, node.inputs, node.identity}, plan.nodes.size())
            .first->second;
    if (flow.node < plan.nodes.size()) return flow;
  }
  node.heading = flow.heading();
  flow.node = plan.nodes.size();
  plan.nodes.push_back(std::move(node));
  return flow;
}

std::string Builder::identity_of(const circuits::Expressions& resolved) {
  std::string identity = "of";
  for (const Expression& expression : resolved) {
    // The text tells apart constants that are equal, such as 0 and -0.
    std::vector<Expression>& alike = known_expressions_[expression->ToString()];
    auto found = std::ranges::find_if(
        alike, [&](const Expression& one) { return one->Equals(*expression); });
    if (found == alike.end()) found = alike.insert(found, expression->Copy());
    identity += fmt::format(" {}", fmt::ptr(found->get()));
  }
  return identity;
}

Flow Builder::add_stateful(Flow flow, circuits::Plan::Node node) {
  flow = add(std::move(flow), std::move(node));
  const auto timed = std::ranges::find_if(
      flow.columns, [](const Column& one) { return one.frontier.has_value(); });
  if (!request.emits_on_close || flow.is_append_only || timed == flow.columns.end()) return flow;
  const size_t place = timed - flow.columns.begin();
  circuits::Threshold gate{
      .layout = {flow.heading().types, flow.columns.size(), {}, {{place}}, {place}},
      .admits = true,
      .frontier = rely_on(timed->frontier.value())};
  flow.hold_back_by(place);
  circuits::Plan::Node waiting{.name = "Wait for close",
                               .detail = timed->name,
                               .inputs = {flow.node},
                               .state_form = form_of(gate.layout),
                               .acts_alone = true};
  waiting.make = circuits::make_threshold(std::move(gate));
  return add(std::move(flow), std::move(waiting));
}

size_t Builder::kin_of(const duckdb::Expression& expression, const Flow& flow,
                       std::vector<size_t>& kins) {
  const std::optional<Shift> shift = shift_in(request.context, expression);
  if (!shift) return 0;
  if (shift->least != shift->greatest) return ++kin_count;
  size_t& kin = kins[flow.place_of(shift->column)];
  if (kin == 0) kin = ++kin_count;
  return kin;
}

Expression Builder::simplified(const duckdb::Expression& expression) {
  if (column_in(expression) || reads_clock(expression)) return expression.Copy();
  duckdb::LogicalProjection alone(0, {});
  alone.expressions.push_back(expression.Copy());
  optimizer.rewriter.VisitOperator(alone);
  return std::move(alone.expressions.front());
}

Flow Builder::project(const Flow& flow, Items items, bool must_add) {
  Flow result{flow.node, {}, flow.is_append_only};
  circuits::Expressions expressions;
  std::vector<std::string> computed;
  auto kins = flow.columns | std::views::transform(&Column::kin) | std::ranges::to<std::vector>();
  bool is_same = !must_add && items.size() == flow.columns.size();
  for (const auto& [id, expression] : items) {
    const std::optional<ColumnId> read = column_in(*expression);
    is_same = is_same && read == flow.columns[expressions.size()].id;
    result.columns.push_back({id, name_for(*expression, flow), expression->return_type,
                              frontier_of(request.context, *expression, flow),
                              kin_of(*expression, flow, kins)});
    expressions.push_back(flow.resolve(*simplified(*expression)));
    if (!read) computed.push_back(result.columns.back().name);
  }
  if (flow.key) result.key.emplace();
  for (const ColumnId id : flow.key.value_or(ColumnIds())) {
    const auto copy = std::ranges::find(
        items, std::optional(id), [](const Item& item) { return column_in(*item.expression); });
    if (copy == items.end()) result.key.reset();
    if (result.key) result.key->push_back(copy->id);
  }
  if (is_same) return result;
  // The plan's last node must be the result's.
  std::string identity = must_add ? "" : identity_of(expressions);
  return add(std::move(result),
             {.name = computed.empty() ? "" : "Project",
              .detail = fmt::to_string(fmt::join(computed, ", ")),
              .inputs = {flow.node},
              .make = circuits::make_projection(flow.heading(), std::move(expressions)),
              .identity = std::move(identity)});
}

Flow Builder::keep(const Flow& flow, const ColumnIds& ids, Items further) {
  Items items;
  for (const ColumnId id : ids) items.push_back({id, flow.column(id).reference()});
  std::ranges::move(further, std::back_inserter(items));
  return project(flow, std::move(items));
}

Flow Builder::filter(Flow flow, std::span<const Expression> conditions) {
  if (conditions.empty()) return flow;
  circuits::Expressions resolved;
  std::vector<std::string> texts;
  for (const Expression& condition : conditions) {
    resolved.push_back(flow.resolve(*simplified(*condition)));
    texts.push_back(name_for(*flow.resolve(*condition), flow));
  }
  const size_t input = flow.node;
  std::string identity = identity_of(resolved);
  return add(std::move(flow), {.name = "Filter",
                               .detail = fmt::to_string(fmt::join(texts, " AND ")),
                               .inputs = {input},
                               .make = circuits::make_filter(std::move(resolved)),
                               .identity = std::move(identity)});
}

Flow Builder::unite(std::span<const Flow> flows, const ColumnIds& ids) {
  Flow result{.columns = flows.front().columns, .is_append_only = true};
  circuits::Plan::Node node{.name = "Union", .make = circuits::make_union()};
  for (const Flow& flow : flows) {
    node.inputs.push_back(flow.node);
    result.is_append_only &= flow.is_append_only;
    for (size_t place = 0; place < ids.size(); ++place) {
      Column& column = result.columns[place];
      const std::optional<Frontier>& other = flow.columns[place].frontier;
      column.id = ids[place];
      column.kin = 0;
      column.frontier = column.frontier && other
                            ? std::optional(column.frontier->least_with(*other))
                            : std::nullopt;
    }
  }
  return add(std::move(result), std::move(node));
}

Flow Builder::constant(std::vector<Column> columns, std::vector<rows::Row> rows) {
  Flow flow{.columns = std::move(columns), .is_append_only = true};
  if (rows.size() <= 1) flow.key.emplace();
  return add(
      std::move(flow),
      {.name = "Values", .make = circuits::make_constant(std::move(rows)), .acts_alone = true});
}

Frontier Builder::rely_on(Frontier frontier) {
  relied_on |= frontier.inputs;
  return frontier;
}

std::optional<circuits::Expiry> Builder::expiry_by(const Flow& flow, std::span<const size_t> key,
                                                   size_t width) {
  for (const size_t place : key) {
    if (const auto& frontier = flow.columns[place].frontier; frontier && place < width)
      return circuits::Expiry{place, rely_on(*frontier)};
  }
  return std::nullopt;
}

ColumnId Builder::new_id() { return {request.binder.GenerateTableIndex(), 0}; }

size_t Arrangement::add(ColumnId id) {
  const auto found = std::ranges::find(items_, id, &Item::id);
  if (found != items_.end()) return found - items_.begin();
  items_.push_back({id, flow_.column(id).reference()});
  return items_.size() - 1;
}

size_t Arrangement::add(const duckdb::Expression& expression) {
  if (const std::optional<ColumnId> id = column_in(expression)) return add(*id);
  const auto found = std::ranges::find_if(
      items_, [&](const Item& item) { return item.expression->Equals(expression); });
  if (found != items_.end()) return found - items_.begin();
  items_.push_back({builder_.new_id(), expression.Copy()});
  return items_.size() - 1;
}

void Arrangement::add_if_timed(const duckdb::Expression& expression) {
  if (frontier_of(builder_.request.context, expression, flow_)) add(expression);
}

Flow Arrangement::finish(circuits::Layout& layout) {
  layout.width = width_.value_or(items_.size());
  Flow arranged = builder_.project(flow_, std::move(items_));
  layout.types = arranged.heading().types;
  return arranged;
}

std::string form_of(const circuits::Types& types) {
  return fmt::to_string(fmt::join(types | std::views::transform([](const LogicalType& type) {
                                    return rows::Type::of(type).name;
                                  }),
                                  ","));
}

std::string form_of(const circuits::Layout& layout) {
  std::string form = fmt::format("{} {} {}", form_of(layout.types), layout.width, layout.key);
  for (const auto& [column, is_descending, has_nulls_first] : layout.sort)
    form += fmt::format(" {}{}{}", column, is_descending ? '-' : '+',
                        has_nulls_first ? int{*has_nulls_first} : 2);
  return form;
}

std::string names_at(const Flow& flow, std::span<const size_t> places) {
  return fmt::to_string(fmt::join(
      places | std::views::transform([&](size_t place) { return flow.columns[place].name; }),
      ", "));
}

}  // namespace weir::view_plans
