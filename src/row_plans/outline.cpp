#include "row_plans/outline.hpp"

#include <absl/container/flat_hash_map.h>

#include "row_plans/inputs.hpp"
#include "sql_streams/keyed_table.hpp"
#include "sql_streams/routine_calls.hpp"

namespace weir::row_plans {
namespace {

bool is_untyped(const BoundExpression& expression) {
  using enum duckdb::LogicalTypeId;
  // The binder gives a bare NULL a type as it leaves the query.
  const auto* cast = bound_as<duckdb::BoundCastExpression>(expression);
  const auto* constant =
      bound_as<duckdb::BoundConstantExpression>(cast != nullptr ? *cast->child : expression);
  if (constant == nullptr) return false;
  if (constant->return_type.id() == SQLNULL)
    return cast == nullptr || cast->GetQueryLocation() == constant->GetQueryLocation();
  return cast == nullptr && constant->return_type == VARCHAR && !constant->value.IsNull();
}

class Outliner {
 public:
  void walk(Step& step) {
    for (const StepPointer& input : step.children) walk(*input);
    for (const duckdb::idx_t number : step.GetTableIndex()) steps_[number] = &step;
    visit_bound(step, [this](BoundExpression& part) { note(part); });
    if (step.type != duckdb::LogicalOperatorType::LOGICAL_GET) return;
    const auto* data = step.Cast<duckdb::LogicalGet>().bind_data.get();
    if (const auto* table = table_read(step)) {
      outline.footprint.accesses.push_back({table->table()->relation()});
    } else if (auto routine = sql_streams::routine_called(data)) {
      Footprint::Call& call = outline.footprint.calls.emplace_back(std::move(routine));
      if (step.children.empty()) return;
      for (const duckdb::ColumnBinding argument : step.children[0]->GetColumnBindings()) {
        const BoundExpression* value = source_of(id_of(argument)).first;
        call.arguments.push_back(value != nullptr ? variable_cell(*value) : nullptr);
      }
      call.arguments.resize(call.routine->inputs.size());
    }
  }

  void add_column(const std::string& name, const duckdb::LogicalType& type, ColumnId column) {
    const auto [value, origin] = source_of(column);
    const rows::Type* declared = value != nullptr ? declared_type(*value) : declared_type(origin);
    const bool is_declared = declared != nullptr && declared->logical == type;
    outline.columns.push_back({name, is_declared ? *declared : rows::Type::of(type)});
    outline.is_literal.push_back(value != nullptr && is_untyped(*value));
  }

  Outline outline;

 private:
  void note(BoundExpression& expression) {
    const auto* function = bound_as<duckdb::BoundFunctionExpression>(expression);
    if (function == nullptr) return;
    if (BoundExpression* body = lambda_body(expression))
      visit_bound(*body, [this](BoundExpression& part) { note(part); });
    auto routine = sql_streams::routine_called(function->bind_info.get());
    if (!routine) return;
    Footprint::Call& call = outline.footprint.calls.emplace_back(std::move(routine));
    for (const BoundPointer& argument : function->children)
      call.arguments.push_back(variable_cell(*argument));
  }

  /// Follows a column down through projections, to its expression if it has one.
  [[nodiscard]] std::pair<const BoundExpression*, ColumnId> source_of(ColumnId column) const {
    const auto found = steps_.find(column.first);
    if (found == steps_.end()) return {nullptr, column};
    Step& step = *found->second;
    if (step.type != duckdb::LogicalOperatorType::LOGICAL_PROJECTION) return {nullptr, column};
    if (const StepPointer* subquery = scalar_subquery_of(step))
      return source_of(id_of((*subquery)->GetColumnBindings()[0]));
    const BoundExpression& value = *step.expressions[column.second];
    const std::optional<ColumnId> inner = column_read(value);
    return inner ? source_of(*inner) : std::pair(&value, column);
  }

  [[nodiscard]] static const rows::Type* declared_type(const BoundExpression& value) {
    if (const Input* input = input_read(value)) return &input->type;
    const auto* function = bound_as<duckdb::BoundFunctionExpression>(value);
    const auto routine =
        function != nullptr ? sql_streams::routine_called(function->bind_info.get()) : nullptr;
    return routine && routine->outputs.size() == 1 ? &routine->outputs[0].type : nullptr;
  }

  [[nodiscard]] const rows::Type* declared_type(ColumnId column) const {
    const auto found = steps_.find(column.first);
    const auto* scan =
        found != steps_.end() ? dynamic_cast<duckdb::LogicalGet*>(found->second) : nullptr;
    if (scan == nullptr || column.second >= scan->GetColumnIds().size()) return nullptr;
    if (const auto* table = table_read(*scan)) {
      const std::optional<size_t> place = table_column(*scan, column);
      return place ? &table->table()->columns[*place].type : nullptr;
    }
    const auto routine = sql_streams::routine_called(scan->bind_data.get());
    const RowTable* const rows = row_table_read(*scan);
    if (!routine && rows == nullptr) return nullptr;
    const std::vector<rows::Field>& fields = routine ? routine->outputs : rows->columns;
    const size_t place = scan->GetColumnIds()[column.second].GetPrimaryIndex();
    return place < fields.size() ? &fields[place].type : nullptr;
  }

  absl::flat_hash_map<duckdb::idx_t, Step*> steps_;
};

}  // namespace

Outline outline_of(const duckdb::BoundStatement& query) {
  Outliner outliner;
  outliner.walk(*query.plan);
  const auto outputs = query.plan->GetColumnBindings();
  for (size_t place = 0; place < query.types.size(); ++place)
    outliner.add_column(query.names[place], query.types[place], id_of(outputs[place]));
  return std::move(outliner.outline);
}

}  // namespace weir::row_plans
