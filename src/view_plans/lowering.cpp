#include "view_plans/lowering.hpp"

#include <fmt/format.h>

#include <duckdb/execution/expression_executor.hpp>

#include "base/wall_clock.hpp"
#include "circuits/record_rules.hpp"
#include "circuits/stateless.hpp"
#include "rows/vectors.hpp"
#include "view_plans/times.hpp"

namespace weir::view_plans {
namespace {

using Kind = duckdb::LogicalOperatorType;

ColumnIds of_other_steps(const ColumnIds& ids, duckdb::idx_t table_index) {
  return ids | std::views::filter([&](ColumnId id) { return id.table_index != table_index; }) |
         std::ranges::to<ColumnIds>();
}

/// The needed ones among a step's expressions, each of which is a column of it. `below` gets what
/// they read.
Items needed_items(Step& step, duckdb::idx_t table_index, const ColumnIds& needed,
                   ColumnIds& below) {
  Items items;
  for (const ColumnId id : needed) {
    if (id.table_index != table_index) continue;
    items.push_back({id, step.expressions[id.column_index]->Copy()});
    add_ids(below, *items.back().expression);
  }
  return items;
}

}  // namespace

ColumnIds outputs_of(Step& step) {
  const duckdb::vector<ColumnId> ids = step.GetColumnBindings();
  return {ids.begin(), ids.end()};
}

ColumnIds among(const ColumnIds& ids, const ColumnIds& others, bool is_in) {
  return ids | std::views::filter([&](ColumnId id) {
           return std::ranges::contains(others, id) == is_in;
         }) |
         std::ranges::to<ColumnIds>();
}

Flow Lowering::lower(Step& step, const ColumnIds& needed) {
  switch (step.type) {
    case Kind::LOGICAL_GET:
      return lower_scan(step.Cast<duckdb::LogicalGet>(), needed);
    case Kind::LOGICAL_PROJECTION:
      return lower_projection(step.Cast<duckdb::LogicalProjection>(), needed);
    case Kind::LOGICAL_FILTER:
      return lower_filter(step.Cast<duckdb::LogicalFilter>(), needed);
    case Kind::LOGICAL_UNNEST:
      return lower_unnest(step.Cast<duckdb::LogicalUnnest>(), needed);
    case Kind::LOGICAL_AGGREGATE_AND_GROUP_BY:
      return lower_aggregate(step.Cast<duckdb::LogicalAggregate>(), needed);
    case Kind::LOGICAL_DISTINCT:
      return lower_distinct(step.Cast<duckdb::LogicalDistinct>(), needed);
    case Kind::LOGICAL_WINDOW:
      return lower_window(step.Cast<duckdb::LogicalWindow>(), needed);
    case Kind::LOGICAL_LIMIT:
      return lower_limit(step.Cast<duckdb::LogicalLimit>(), *step.children[0], needed);
    case Kind::LOGICAL_ORDER_BY:
      return lower(*step.children[0], needed);
    case Kind::LOGICAL_UNION:
      return lower_union(step.Cast<duckdb::LogicalSetOperation>(), needed);
    case Kind::LOGICAL_EXCEPT:
    case Kind::LOGICAL_INTERSECT:
      return lower_difference(step.Cast<duckdb::LogicalSetOperation>());
    case Kind::LOGICAL_COMPARISON_JOIN:
    case Kind::LOGICAL_DELIM_JOIN:
    case Kind::LOGICAL_ASOF_JOIN:
    case Kind::LOGICAL_ANY_JOIN:
    case Kind::LOGICAL_CROSS_PRODUCT:
      return lower_join(step, needed);
    case Kind::LOGICAL_DELIM_GET:
      return lower_correlated(step.Cast<duckdb::LogicalDelimGet>(), needed);
    case Kind::LOGICAL_EXPRESSION_GET:
      return lower_values(step.Cast<duckdb::LogicalExpressionGet>(), needed);
    case Kind::LOGICAL_DUMMY_SCAN:
    case Kind::LOGICAL_EMPTY_RESULT: {
      step.ResolveOperatorTypes();
      std::vector<Column> columns;
      for (const ColumnId id : outputs_of(step))
        columns.push_back({id, "none", step.types[columns.size()]});
      return constant(std::move(columns),
                      std::vector<rows::Row>(step.type == Kind::LOGICAL_DUMMY_SCAN ? 1 : 0));
    }
    case Kind::LOGICAL_MATERIALIZED_CTE:
      with_queries_[step.Cast<duckdb::LogicalCTE>().table_index] = step.children[0].get();
      return lower(*step.children[1], needed);
    case Kind::LOGICAL_CTE_REF:
      return lower_as(*with_queries_.at(step.Cast<duckdb::LogicalCTERef>().cte_index),
                      outputs_of(step), needed);
    case Kind::LOGICAL_RECURSIVE_CTE:
      refuse_construct("WITH RECURSIVE");
    case Kind::LOGICAL_SAMPLE:
      refuse_construct("a sample");
    default:
      refuse_construct(step.type == Kind::LOGICAL_POSITIONAL_JOIN ? "POSITIONAL JOIN"
                                                                  : step.GetName());
  }
}

Flow Lowering::lower_as(Step& inner, const ColumnIds& outer, const ColumnIds& needed) {
  const ColumnIds outputs = outputs_of(inner);
  const auto inner_id = [&](ColumnId id) {
    return outputs[std::ranges::find(outer, id) - outer.begin()];
  };
  ColumnIds below;
  for (const ColumnId id : needed) add_id(below, inner_id(id));
  const Flow flow = lower(inner, below);
  Items items;
  for (const ColumnId id : needed) items.push_back({id, flow.column(inner_id(id)).reference()});
  return project(flow, std::move(items));
}

Flow Lowering::lower_scan(duckdb::LogicalGet& scan, const ColumnIds& needed) {
  if (const std::optional<size_t> source = request.source_of(scan))
    return lower_input(scan, *source, needed);
  constexpr std::string_view generators[] = {"generate_series", "json_each", "json_tree", "range",
                                             "unnest"};
  if (scan.function.in_out_function == nullptr ||
      !std::ranges::contains(generators, scan.function.name))
    refuse_construct(fmt::format("a query of {}()", scan.function.name));
  if (scan.ordinality_idx.IsValid())
    refuse_construct("WITH ORDINALITY", "Use generate_subscripts.");
  return lower_generator(scan, needed);
}

size_t Lowering::input_column(size_t source, const std::string& name, const LogicalType& type) {
  circuits::Heading& columns = plan.inputs[source].columns;
  const size_t place = std::ranges::find(columns.names, name) - columns.names.begin();
  if (place == columns.names.size()) {
    columns.names.push_back(name);
    columns.types.push_back(type);
  }
  return place;
}

Flow Lowering::lower_input(duckdb::LogicalGet& scan, size_t source, const ColumnIds& needed) {
  const Source& read = request.sources[source];
  circuits::Plan::Input& input = plan.inputs[source];
  if (!input.node) {
    // The input may gain columns, so these nodes are told theirs at the end.
    input.node = source_nodes_[source] =
        add({}, {.name = "Read", .detail = read.name, .make = circuits::make_union()}).node;
    input.has_record_rules = read.keeps_latest || read.dedupe_window_ms;
    const auto add_rule = [&](const char* name, circuits::Factory make) {
      source_nodes_[source] =
          add({}, {.name = name, .inputs = {source_nodes_[source]}, .make = std::move(make)}).node;
    };
    if (read.dedupe_window_ms) {
      add_rule("First copy", [&input, window = *read.dedupe_window_ms](const auto& setup) {
        return circuits::make_first_copy(setup, input.columns.types, window);
      });
    }
    if (read.keeps_latest) {
      add_rule("Latest by key", [&input](const auto& setup) {
        return circuits::make_latest(setup, input.columns.types);
      });
    }
  }
  Flow flow{source_nodes_[source], {}, read.is_append_only};
  circuits::Expressions places;
  ColumnIds key;
  for (const ColumnId id : needed) {
    const duckdb::ColumnIndex& index = scan.GetColumnIds().at(id.column_index);
    Column& column =
        flow.columns.emplace_back(id, scan.GetColumnName(index), scan.GetColumnType(index));
    if (column.name == read.watermark_column) column.frontier = Frontier{uint64_t{1} << source};
    if (std::ranges::contains(read.key, column.name)) key.push_back(id);
    places.push_back(duckdb::make_uniq<duckdb::BoundReferenceExpression>(
        column.type, input_column(source, column.name, column.type)));
  }
  if (!key.empty() && key.size() == read.key.size()) flow.key = key;
  std::string identity = identity_of(places);
  return add(flow, {.inputs = {flow.node},
                    .make = circuits::make_projection({}, std::move(places)),
                    .identity = std::move(identity)});
}

void Lowering::finish_inputs() {
  for (const auto& [source, last] : source_nodes_) {
    const Source& read = request.sources[source];
    circuits::Plan::Input& input = plan.inputs[source];
    if ((relied_on >> source & 1) != 0) {
      input.time_column = input_column(source, read.watermark_column, read.watermark_type);
      input.max_lead = max_event_lead + clock_lead(request.context, read.watermark_type);
    }
    for (size_t place = input.node.value() + 1; place <= last; ++place) {
      circuits::Plan::Node& node = plan.nodes[place];
      node.heading = input.columns;
      node.state_form = read.rules + form_of(input.columns.types);
      if (place > input.node.value() + 1 || !read.dedupe_window_ms) continue;
      const circuits::Types more = circuits::record_column_types();
      node.heading.types.insert(
          node.heading.types.end(), more.begin(),
          more.begin() + std::to_underlying(circuits::RecordColumn::identity));
    }
  }
}

Flow Lowering::lower_generator(duckdb::LogicalGet& scan, const ColumnIds& needed) {
  const ColumnIds carried = of_other_steps(needed, scan.table_index);
  Items arguments;
  Flow flow;
  if (scan.children.empty()) {
    flow = constant({}, {{}});
    for (const duckdb::Value& value : scan.parameters)
      arguments.push_back({new_id(), duckdb::make_uniq<duckdb::BoundConstantExpression>(value)});
  } else {
    const ColumnIds given = outputs_of(*scan.children[0]);
    ColumnIds below = carried;
    for (size_t place = 0; place < scan.input_table_types.size(); ++place)
      add_id(below, given[place]);
    flow = lower(*scan.children[0], below);
    for (size_t place = 0; place < scan.input_table_types.size(); ++place) {
      arguments.push_back({new_id(), duckdb::BoundCastExpression::AddCastToType(
                                         request.context, flow.column(given[place]).reference(),
                                         scan.input_table_types[place])});
    }
  }
  if (scan.function.name == "unnest") {
    arguments.front().id = {scan.table_index, 0};
    return unnest(std::move(flow), carried, std::move(arguments));
  }
  flow = keep(flow, carried, std::move(arguments));
  circuits::Generator generator{flow.heading(), carried.size(), scan.function, nullptr,
                                scan.GetColumnIds()};
  if (scan.bind_data) bind_data_[scan.table_index] = std::move(scan.bind_data);
  generator.bind_data = bind_data_[scan.table_index];
  if (generator.columns.empty()) generator.columns.emplace_back(0);
  Flow result{.columns = {flow.columns.begin(), flow.columns.begin() + std::ssize(carried)},
              .is_append_only = flow.is_append_only};
  for (const duckdb::ColumnIndex& index : generator.columns) {
    result.columns.push_back({{scan.table_index, generator.types.size()},
                              scan.GetColumnName(index),
                              scan.GetColumnType(index)});
    generator.types.push_back(scan.GetColumnType(index));
  }
  return add(std::move(result), {.name = "Generate",
                                 .detail = scan.function.name,
                                 .inputs = {flow.node},
                                 .make = circuits::make_generator(std::move(generator))});
}

Flow Lowering::lower_values(duckdb::LogicalExpressionGet& values, const ColumnIds& needed) {
  const ColumnIds own = among(needed, outputs_of(values));
  ColumnIds ids = among(needed, own, false);
  ColumnIds below = ids;
  bool is_constant = values.children[0]->type == Kind::LOGICAL_DUMMY_SCAN;
  std::vector<rows::Row> rows;
  for (const auto& expressions : values.expressions) {
    rows::Row& row = rows.emplace_back();
    for (const ColumnId id : own) {
      const duckdb::Expression& expression = *expressions[id.column_index];
      add_ids(below, expression);
      duckdb::Value value;
      is_constant =
          is_constant && expression.IsFoldable() &&
          duckdb::ExpressionExecutor::TryEvaluateScalar(request.context, expression, value);
      if (is_constant) row.push_back(rows::to_datum(value));
    }
  }
  if (is_constant) {
    std::vector<Column> columns;
    for (const ColumnId id : own)
      columns.push_back({id, "value", values.expr_types[id.column_index]});
    return constant(std::move(columns), std::move(rows));
  }
  const Flow flow = lower(*values.children[0], below);
  std::vector<Flow> flows;
  for (const auto& expressions : values.expressions) {
    Items items;
    for (const ColumnId id : own) items.push_back({id, expressions[id.column_index]->Copy()});
    flows.push_back(keep(flow, ids, std::move(items)));
  }
  ids.insert(ids.end(), own.begin(), own.end());
  return unite(flows, ids);
}

Flow Lowering::lower_projection(duckdb::LogicalProjection& projection, const ColumnIds& needed) {
  const ColumnIds carried = of_other_steps(needed, projection.table_index);
  ColumnIds below = carried;
  Items items = needed_items(projection, projection.table_index, needed, below);
  return keep(lower(*projection.children[0], below), carried, std::move(items));
}

Flow Lowering::lower_unnest(duckdb::LogicalUnnest& step, const ColumnIds& needed) {
  const ColumnIds carried = of_other_steps(needed, step.unnest_index);
  ColumnIds below = carried;
  Items lists;
  for (const Expression& call : step.expressions) {
    lists.push_back({{step.unnest_index, lists.size()},
                     call->Cast<duckdb::BoundUnnestExpression>().child->Copy()});
    add_ids(below, *lists.back().expression);
  }
  return unnest(lower(*step.children[0], below), carried, std::move(lists));
}

Flow Lowering::unnest(Flow flow, const ColumnIds& carried, Items lists) {
  std::vector<std::optional<Frontier>> frontiers;
  for (Item& list : lists) {
    frontiers.push_back(lists.size() == 1 ? frontier_of(request.context, *list.expression, flow)
                                          : std::nullopt);
    const LogicalType type = list.expression->return_type;
    const LogicalType as_list = type.id() == duckdb::LogicalTypeId::SQLNULL
                                    ? LogicalType::LIST(type)
                                    : duckdb::ArrayType::ConvertToList(type);
    list.expression = duckdb::BoundCastExpression::AddCastToType(
        request.context, std::move(list.expression), as_list);
  }
  flow = keep(flow, carried, std::move(lists));
  const size_t input = flow.node;
  flow.key.reset();
  for (size_t list = 0; list < frontiers.size(); ++list) {
    Column& column = flow.columns[carried.size() + list];
    column.type = LogicalType(duckdb::ListType::GetChildType(column.type));
    column.frontier = frontiers[list];
    column.kin = ++kin_count;
  }
  return add(std::move(flow), {.name = "Unnest",
                               .inputs = {input},
                               .make = circuits::make_unnest(carried.size()),
                               .identity = std::to_string(carried.size())});
}

Flow Lowering::lower_union(duckdb::LogicalSetOperation& operation, const ColumnIds& needed) {
  const ColumnIds all = outputs_of(operation);
  const ColumnIds& ids = operation.setop_all ? needed : all;
  std::vector<Flow> flows;
  flows.reserve(operation.children.size());
  for (const auto& child : operation.children) flows.push_back(lower_as(*child, all, ids));
  const Flow united = unite(flows, ids);
  return operation.setop_all ? united : distinct(united);
}

}  // namespace weir::view_plans
