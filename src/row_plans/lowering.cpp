#include "row_plans/lowering.hpp"

#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_join.hpp>
#include <duckdb/planner/operator/logical_limit.hpp>
#include <duckdb/planner/operator/logical_order.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <duckdb/planner/operator/logical_set_operation.hpp>

#include "row_plans/aggregation.hpp"
#include "row_plans/inputs.hpp"
#include "row_plans/operators.hpp"

namespace weir::row_plans {
namespace {

Direction direction_of(const duckdb::BoundOrderByNode& key) {
  return {key.type == duckdb::OrderType::DESCENDING,
          key.null_order == duckdb::OrderByNullType::NULLS_FIRST};
}

/// Whether it is a `min` or a `max` that the first row in some order settles.
bool is_extreme(const BoundPointer& expression) {
  const auto& call = expression->Cast<duckdb::BoundAggregateExpression>();
  return (call.function.name == "min" || call.function.name == "max") && !call.filter &&
         call.children.size() == 1 && column_read(*call.children[0]);
}

}  // namespace

const rows::Datum* Lowering::cell_of(ColumnId column) const {
  const auto found = cells_.find(column);
  if (found == cells_.end()) throw Unlowerable();
  return found->second;
}

std::vector<const rows::Datum*> Lowering::output_cells(Step& step) const {
  std::vector<const rows::Datum*> cells;
  for (const ColumnId& column : plan_.outputs(step)) cells.push_back(cell_of(column));
  return cells;
}

std::span<rows::Datum> Lowering::give_cells(duckdb::idx_t number, size_t count) {
  const std::span<rows::Datum> cells = runtime_.new_cells(count);
  for (size_t place = 0; place < count; ++place) cells_[{number, place}] = &cells[place];
  return cells;
}

Carried Lowering::carry(Step& step) {
  std::vector<ColumnId> columns = plan_.outputs(step);
  std::erase_if(columns, [this](ColumnId column) { return !plan_.is_read(column); });
  std::ranges::sort(columns);
  columns.erase(std::ranges::unique(columns).begin(), columns.end());
  Carried carried{.to = runtime_.new_cells(columns.size())};
  for (size_t place = 0; place < columns.size(); ++place) {
    carried.from.push_back(cell_of(columns[place]));
    cells_[columns[place]] = &carried.to[place];
  }
  return carried;
}

OperatorPointer Lowering::lower(Step& step) {
  Ordering any_order;
  return lower(step, any_order);
}

OperatorPointer Lowering::lower(Step& step, Ordering& ordering, const rows::Datum* needed) {
  switch (step.type) {
    using enum duckdb::LogicalOperatorType;
    case LOGICAL_PROJECTION: {
      Step& input = *step.children[0];
      return compute(input.type == LOGICAL_DUMMY_SCAN ? nullptr : lower(input, ordering), step);
    }
    case LOGICAL_COMPARISON_JOIN:
      if (step.Cast<duckdb::LogicalJoin>().join_type == duckdb::JoinType::OUTER)
        return lower_full_join(step);
      [[fallthrough]];
    case LOGICAL_FILTER:
    case LOGICAL_DUMMY_SCAN:
      return lower_join(step, {}, ordering);
    case LOGICAL_ORDER_BY:
      return lower_sort(*step.children[0], step.Cast<duckdb::LogicalOrder>().orders, needed);
    case LOGICAL_LIMIT:
      return lower_limit(step);
    case LOGICAL_DISTINCT:
      return lower_distinct(step, ordering);
    case LOGICAL_AGGREGATE_AND_GROUP_BY:
      return lower_aggregate(step);
    case LOGICAL_UNION:
    case LOGICAL_EXCEPT:
    case LOGICAL_INTERSECT:
      return lower_set_operation(step);
    default:
      return table_read(step) != nullptr ? lower_join(step, {}, ordering) : lower_source(step);
  }
}

OperatorPointer Lowering::compute(OperatorPointer input, Step& projection) {
  const duckdb::idx_t number = projection.Cast<duckdb::LogicalProjection>().table_index;
  Expressions values;
  std::vector<ColumnId> computed;
  for (size_t place = 0; place < projection.expressions.size(); ++place) {
    const BoundExpression& value = *projection.expressions[place];
    const ColumnId column{number, place};
    if (const Input* read = input_read(value); read != nullptr && read->cell != nullptr) {
      cells_[column] = equal_variables_[column] = read->cell;
    } else if (plan_.is_read(column) || plan_.facts(value).is_volatile) {
      values.push_back(compile(value));
      computed.push_back(column);
    }
  }
  const std::span<rows::Datum> cells = runtime_.new_cells(computed.size());
  for (size_t place = 0; place < computed.size(); ++place) cells_[computed[place]] = &cells[place];
  return project(std::move(input), std::move(values), cells);
}

OperatorPointer Lowering::lower_sort(Step& input, std::span<const duckdb::BoundOrderByNode> keys,
                                     const rows::Datum* needed) {
  Ordering ordering{.is_limited = needed != nullptr};
  std::vector<Direction> directions;
  for (const duckdb::BoundOrderByNode& key : keys) {
    const Direction direction = directions.emplace_back(direction_of(key));
    if (const std::optional<ColumnId> column = column_read(*key.expression))
      ordering.keys.push_back({*column, direction.is_descending, direction.are_nulls_first});
  }
  if (ordering.keys.size() < keys.size()) ordering.keys.clear();
  OperatorPointer rows = lower(input, ordering);
  if (ordering.is_met) return rows;
  Expressions values;
  for (const duckdb::BoundOrderByNode& key : keys) values.push_back(compile(*key.expression));
  return sort(runtime_, std::move(rows), Tuple(std::move(values)), std::move(directions),
              carry(input), needed);
}

OperatorPointer Lowering::lower_limit(Step& step) {
  const absl::flat_hash_set<duckdb::idx_t> inner = plan_.facts(step).defines;
  const auto amount = [&](const duckdb::BoundLimitNode& node) -> rows::ExpressionPointer {
    using enum duckdb::LimitNodeType;
    if (node.Type() == UNSET) return nullptr;
    if (node.Type() == CONSTANT_VALUE)
      return rows::constant(rows::Datum(static_cast<int64_t>(node.GetConstantValue())));
    if (node.Type() != EXPRESSION_VALUE) throw Unlowerable();
    // The binder makes a subquery here a column of the input.
    const std::optional<ColumnId> column = column_read(node.GetValueExpression());
    if (column && inner.contains(column->first)) throw Unlowerable();
    return compile(node.GetValueExpression());
  };
  rows::ExpressionPointer count = amount(step.Cast<duckdb::LogicalLimit>().limit_val);
  rows::ExpressionPointer offset = amount(step.Cast<duckdb::LogicalLimit>().offset_val);
  rows::Datum& needed = runtime_.new_cells(1)[0];
  Ordering any_order;
  OperatorPointer input = lower(*step.children[0], any_order, count ? &needed : nullptr);
  return limit(std::move(input), std::move(count), std::move(offset), needed);
}

OperatorPointer Lowering::lower_distinct(Step& step, Ordering& ordering) {
  const auto& unique = step.Cast<duckdb::LogicalDistinct>();
  // The order of DISTINCT ON is that of the sort above it.
  OperatorPointer input = unique.order_by
                              ? lower_sort(*step.children[0], unique.order_by->orders, nullptr)
                              : lower(*step.children[0]);
  ordering.is_met = unique.order_by != nullptr;
  return distinct(runtime_, std::move(input), Tuple(compile_all(unique.distinct_targets)));
}

OperatorPointer Lowering::lower_extreme(Step& input, const BoundExpression& call,
                                        bool& is_by_index) {
  const auto& extreme = call.Cast<duckdb::BoundAggregateExpression>();
  const ColumnId column = *column_read(*extreme.children[0]);
  Ordering ordering{{{column, extreme.function.name == "max"}}, true};
  OperatorPointer rows = lower(input, ordering);
  is_by_index = ordering.is_met;
  if (!is_by_index) return rows;
  Expressions has_value;
  has_value.push_back(make_expression(
      [cell = cell_of(column)] { return rows::Datum(int64_t{cell->is_null() ? 0 : 1}); }));
  return limit(filter(std::move(rows), std::move(has_value)),
               rows::constant(rows::Datum(int64_t{1})), nullptr, runtime_.new_cells(1)[0]);
}

OperatorPointer Lowering::lower_grouped_rows(Step& step, const Conditions& on_keys) {
  if (on_keys.empty() || plan_.facts(step).is_volatile) return lower(*step.children[0]);
  const auto& grouping = step.Cast<duckdb::LogicalAggregate>();
  std::vector<BoundPointer> copies;
  Conditions on_rows;
  for (const BoundExpression* condition : on_keys) {
    duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
        copies.emplace_back(condition->Copy()), [&](auto& column, BoundPointer& slot) {
          if (column.binding.table_index == grouping.group_index)
            slot = grouping.groups[column.binding.column_index]->Copy();
        });
    on_rows.push_back(copies.back().get());
  }
  return lower_join(*step.children[0], on_rows);
}

OperatorPointer Lowering::lower_aggregate(Step& step, const Conditions& on_keys) {
  const auto& grouping = step.Cast<duckdb::LogicalAggregate>();
  if (grouping.grouping_sets.size() > 1 || !grouping.grouping_functions.empty())
    throw Unlowerable();
  Step& input = *step.children[0];
  const std::span<const BoundPointer> functions = step.expressions;
  const bool are_extremes = grouping.groups.empty() && !functions.empty() &&
                            std::ranges::all_of(functions, is_extreme) &&
                            !plan_.facts(step).is_volatile;
  // Each function that an index settles has a scan of its own, and the rest share the last.
  OperatorPointer all;
  size_t first = 0;
  do {
    bool is_by_index = false;
    OperatorPointer rows = are_extremes ? lower_extreme(input, *functions[first], is_by_index)
                                        : lower_grouped_rows(step, on_keys);
    std::vector<AggregateCall> calls(is_by_index ? 1 : functions.size() - first);
    const size_t key_count = grouping.groups.size();
    Tuple keys(compile_all(grouping.groups));
    const std::span<rows::Datum> cells = runtime_.new_cells(key_count + calls.size());
    for (size_t place = 0; place < key_count; ++place)
      cells_[{grouping.group_index, place}] = &cells[place];
    for (size_t place = 0; place < calls.size(); ++place, ++first) {
      calls[place] = lower_call(functions[first]->Cast<duckdb::BoundAggregateExpression>());
      cells_[{grouping.aggregate_index, first}] = &cells[key_count + place];
    }
    all = nested_loop(std::move(all), aggregate(runtime_, std::move(rows), std::move(keys),
                                                std::move(calls), cells));
  } while (first < functions.size());
  return all;
}

AggregateCall Lowering::lower_call(const duckdb::BoundAggregateExpression& function) {
  AggregateCall call{make_accumulator(runtime_, function), Tuple(compile_all(function.children)),
                     function.filter ? compile_condition(*function.filter) : nullptr,
                     function.IsDistinct()};
  if (!function.order_bys) return call;
  Expressions keys;
  for (const duckdb::BoundOrderByNode& key : function.order_bys->orders) {
    keys.push_back(compile(*key.expression));
    call.directions.push_back(direction_of(key));
  }
  call.sort_keys = Tuple(std::move(keys));
  return call;
}

OperatorPointer Lowering::lower_set_operation(Step& step) {
  const auto& set = step.Cast<duckdb::LogicalSetOperation>();
  const std::span<rows::Datum> cells = give_cells(set.table_index, set.column_count);
  const auto read_all = [](const std::vector<const rows::Datum*>& sources) {
    Expressions values;
    for (const rows::Datum* source : sources) values.push_back(rows::read_cell(source));
    return values;
  };
  std::vector<OperatorPointer> inputs;
  for (const StepPointer& input : step.children) {
    OperatorPointer rows = lower(*input);
    inputs.push_back(project(std::move(rows), read_all(output_cells(*input)), cells));
  }
  if (step.type == duckdb::LogicalOperatorType::LOGICAL_UNION) {
    OperatorPointer all = append(std::move(inputs));
    if (set.setop_all) return all;
    return distinct(runtime_, std::move(all), Tuple(read_all(output_cells(step))));
  }
  using enum Combination;
  const Combination how = step.type == duckdb::LogicalOperatorType::LOGICAL_EXCEPT
                              ? (set.setop_all ? except_all : except)
                              : (set.setop_all ? intersect_all : intersect);
  for (OperatorPointer& next : std::span(inputs).subspan(1))
    inputs[0] = combine(runtime_, how, std::move(inputs[0]), std::move(next), cells);
  return std::move(inputs[0]);
}

}  // namespace weir::row_plans
