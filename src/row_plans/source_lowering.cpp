#include <duckdb/planner/operator/logical_cteref.hpp>
#include <duckdb/planner/operator/logical_expression_get.hpp>
#include <duckdb/planner/operator/logical_unnest.hpp>

#include "row_plans/inputs.hpp"
#include "row_plans/lowering.hpp"
#include "row_plans/machine_state.hpp"
#include "row_plans/operators.hpp"
#include "row_plans/table_functions.hpp"
#include "row_plans/table_scan.hpp"
#include "sql_streams/keyed_table.hpp"
#include "sql_streams/routine_calls.hpp"

namespace weir::row_plans {

OperatorPointer Lowering::lower_source(Step& step) {
  switch (step.type) {
    using enum duckdb::LogicalOperatorType;
    case LOGICAL_GET:
      return lower_function(step.Cast<duckdb::LogicalGet>());
    case LOGICAL_CTE_REF:
      return lower_with_query(step);
    case LOGICAL_EXPRESSION_GET: {
      const auto& list = step.Cast<duckdb::LogicalExpressionGet>();
      Expressions values;
      for (const auto& row : list.expressions)
        std::ranges::move(compile_all(row), std::back_inserter(values));
      return values_list(runtime_, std::move(values),
                         give_cells(list.table_index, list.expr_types.size()));
    }
    case LOGICAL_UNNEST: {
      Step& input = *step.children[0];
      OperatorPointer rows = input.type == LOGICAL_DUMMY_SCAN ? nullptr : lower(input);
      Expressions lists;
      for (const BoundPointer& call : step.expressions)
        lists.push_back(compile(*call->Cast<duckdb::BoundUnnestExpression>().child));
      const auto cells = give_cells(step.Cast<duckdb::LogicalUnnest>().unnest_index, lists.size());
      return nested_loop(std::move(rows), unnest(runtime_, Tuple(std::move(lists)), cells));
    }
    default:
      throw Unlowerable();
  }
}

OperatorPointer Lowering::lower_function(duckdb::LogicalGet& scan) {
  std::vector<size_t> places;
  for (const duckdb::ColumnIndex& column : scan.GetColumnIds())
    places.push_back(column.GetPrimaryIndex());
  if (const RowTable* table = row_table_read(scan)) {
    const auto cells = give_cells(scan.table_index, places.size());
    return scan_rows(runtime_, *table, std::move(places), cells);
  }
  const tables::RoutineHandle routine = sql_streams::routine_called(scan.bind_data.get());
  if (routine ? scan.ordinality_idx.IsValid() : !is_generator(scan)) throw Unlowerable();
  OperatorPointer input;
  Expressions arguments;
  duckdb::vector<duckdb::LogicalType> types;
  if (!scan.children.empty()) {
    Step& values = *scan.children[0];
    input = lower(values);
    values.ResolveOperatorTypes();
    for (const ColumnId& column : plan_.outputs(values)) {
      const size_t place = types.size();
      types.push_back(routine ? routine->inputs[place].type.logical
                              : scan.input_table_types[place]);
      arguments.push_back(compile(*duckdb::BoundCastExpression::AddCastToType(
          runtime_.machine.context(), column_reference(column, values.types[place]),
          types.back())));
    }
  } else if (!routine) {
    for (const duckdb::Value& value : scan.parameters) {
      types.push_back(value.type());
      arguments.push_back(compile(duckdb::BoundConstantExpression(value)));
    }
  }
  if (!routine) {
    is_selective &= scan.function.name == "unnest";
    return nested_loop(
        std::move(input),
        scan_generator(runtime_, scan, plan_.share_bind_data(scan), std::move(arguments), types,
                       give_cells(scan.table_index, places.size())));
  }
  const auto cells = runtime_.new_cells(std::max<size_t>(routine->outputs.size(), 1));
  for (size_t place = 0; place < places.size(); ++place) {
    if (places[place] < cells.size()) cells_[{scan.table_index, place}] = &cells[places[place]];
  }
  return nested_loop(std::move(input),
                     scan_routine(runtime_, routine, std::move(arguments), cells));
}

OperatorPointer Lowering::lower_with_query(Step& reader) {
  const auto& reference = reader.Cast<duckdb::LogicalCTERef>();
  std::shared_ptr<SharedRows>& shared = with_queries_[reference.cte_index];
  if (!shared) {
    Step* const query = plan_.with_query(reference.cte_index);
    if (query == nullptr) throw Unlowerable();
    const Flag repetition(is_repeated_, false);
    const Flag writing(may_write_, plan_.facts(*query).may_write);
    OperatorPointer rows = lower(*query);
    side_plans += describe("CTE", {rows.get()});
    shared = std::make_shared<SharedRows>(runtime_, std::move(rows), output_cells(*query));
  }
  return scan_shared(runtime_, shared,
                     give_cells(reference.table_index, reference.chunk_types.size()));
}

OperatorPointer Lowering::lower_list(const Term& list, rows::Datum& cell) {
  Expressions values;
  OperatorPointer rows;
  if (list.subquery != nullptr) {
    rows = lower(*list.subquery->plan);
    values.push_back(compile(*list.subquery->comparisons[0].right));
    rows = project(std::move(rows), std::move(values), {&cell, 1});
  } else {
    for (const BoundExpression* value : list.values) values.push_back(compile(*value));
    rows = values_list(runtime_, std::move(values), {&cell, 1});
  }
  Expressions key;
  key.push_back(rows::read_cell(&cell));
  return distinct(runtime_, std::move(rows), Tuple(std::move(key)));
}

rows::ExpressionPointer Lowering::key_value(const tables::Table& table,
                                            const Restriction& restriction,
                                            rows::ExpressionPointer value, bool is_least) {
  const Term& term = *restriction.term;
  const duckdb::LogicalType& column = table.columns[restriction.place].type.logical;
  if (!value) value = compile(*term.values[0]);
  if (restriction.fit == KeyFit::same) return value;
  if (restriction.fit == KeyFit::narrowed)
    return narrow_key(std::move(value), term.subject->return_type, column, term.comparison);
  return loosen_key(std::move(value), term.subject->return_type, column, is_least,
                    runtime_.machine.state().time_zone != "UTC");
}

void Lowering::note_access(const tables::Table& table, const IndexChoice& choice) {
  const auto variable_of = [this](const Restriction& restriction) -> const rows::Datum* {
    if (restriction.term->is_list()) return nullptr;
    const BoundExpression& value = without_widening(*restriction.term->values[0]);
    const std::optional<ColumnId> column = column_read(value);
    const auto known = column ? equal_variables_.find(*column) : equal_variables_.end();
    return equal_variables_[restriction.column] =
               known != equal_variables_.end() ? auto(known->second) : variable_cell(value);
  };
  const auto variables_of = [&](const std::vector<Restriction>& restrictions) {
    std::vector<const rows::Datum*> key(restrictions.size());
    std::ranges::transform(restrictions, key.begin(), variable_of);
    if (std::ranges::contains(key, nullptr)) key.clear();
    return key;
  };
  Footprint::Access& access = accesses.emplace_back(table.relation());
  access.index = choice.index;
  access.index_key = variables_of(choice.equal);
  if (!choice.is_single) access.index_key.clear();
  access.partition_key = variables_of(choice.partition_key);
}

OperatorPointer Lowering::lower_table(duckdb::LogicalGet& scan, const IndexChoice& choice,
                                      bool is_limited) {
  const tables::TableHandle& table = table_read(scan)->table();
  SearchPlan search{
      .index = choice.index, .is_backward = choice.is_backward, .is_ordered = choice.is_ordered};
  OperatorPointer list;
  for (const Restriction& restriction : choice.equal) {
    rows::Datum* const listed =
        restriction.term->is_list() ? runtime_.new_cells(1).data() : nullptr;
    if (listed != nullptr) list = lower_list(*restriction.term, *listed);
    search.equal.push_back(
        key_value(*table, restriction, listed != nullptr ? rows::read_cell(listed) : nullptr));
  }
  const auto bound = [&](const std::optional<Restriction>& restriction, bool is_least) {
    if (!restriction) return SearchPlan::Bound();
    const Comparison comparison = restriction->term->comparison;
    const bool is_strict = comparison == Comparison::above || comparison == Comparison::below;
    return SearchPlan::Bound{key_value(*table, *restriction, nullptr, is_least),
                             !is_strict || restriction->fit != KeyFit::same};
  };
  search.least = bound(choice.least, true);
  search.greatest = bound(choice.greatest, false);
  const auto is_searched = [&](const Restriction& part) {
    return std::ranges::contains(choice.equal, part.place, &Restriction::place);
  };
  if (!std::ranges::all_of(choice.partition_key, is_searched)) {
    for (const Restriction& part : choice.partition_key)
      search.partition_key.push_back(key_value(*table, part, nullptr));
  }
  note_access(*table, choice);
  is_selective &= choice.is_search() || (choice.is_ordered && is_limited);

  const std::span<rows::Datum> cells = runtime_.new_cells(table->columns.size());
  for (const ColumnId& column : plan_.outputs(scan)) {
    const std::optional<size_t> place = table_column(scan, column);
    if (place) cells_[column] = &cells[*place];
    if (place && table->columns[*place].is_not_null) never_null_.insert(column);
  }
  OperatorPointer rows =
      nested_loop(std::move(list), scan_table(runtime_, table, std::move(search), cells));
  // A scan must not meet the rows that the statement's own calls write.
  if (!may_write_ || choice.is_single) return rows;
  return sort(runtime_, std::move(rows), {}, {}, carry(scan));
}

}  // namespace weir::row_plans
