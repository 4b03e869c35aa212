#include "view_plans/planner.hpp"

#include <fmt/format.h>

#include <duckdb/optimizer/filter_pushdown.hpp>
#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/planner/subquery/flatten_dependent_join.hpp>

#include "dialect/bound_amendments.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/time_windows.hpp"
#include "view_plans/lowering.hpp"

namespace weir::view_plans {
namespace {

/// A row is taken back by computing it again, which must give the same.
void check_repeatable(duckdb::ClientContext& /*context*/, sql::BoundSlot& slot) {
  const auto& call = slot->Cast<duckdb::BoundFunctionExpression>();
  if (sql::can_change(call) && call.function.name != sql::clock_function)
    refuse_construct(fmt::format("{}(), whose result can change,", call.function.name));
}

/// A circuit's inputs give whole rows, so no scan may keep a filter for itself.
void keep_filters_out(Step& step) {
  if (auto* const scan = dynamic_cast<duckdb::LogicalGet*>(&step)) {
    scan->function.filter_pushdown = false;
    scan->function.pushdown_complex_filter = nullptr;
  }
  for (const auto& child : step.children) keep_filters_out(*child);
}

/// Of DuckDB's changes to a plan's shape it has only the pushing down of filters, which also makes
/// joins of them.
duckdb::unique_ptr<Step> prepare(const Request& request, duckdb::Optimizer& optimizer,
                                 duckdb::unique_ptr<Step> root) {
  sql::amend_all(request.context, *root, duckdb::ExpressionClass::BOUND_FUNCTION, check_repeatable);
  root = duckdb::FlattenDependentJoins::DecorrelateIndependent(request.binder, std::move(root));
  keep_filters_out(*root);
  duckdb::FilterPushdown pushdown(optimizer);
  duckdb::unordered_set<duckdb::idx_t> top_bindings;
  pushdown.CheckMarkToSemi(*root, top_bindings);
  return pushdown.Rewrite(std::move(root));
}

}  // namespace

std::shared_ptr<const circuits::Plan> make_plan(const Request& request,
                                                duckdb::BoundStatement& bound) {
  duckdb::Optimizer optimizer(request.binder, request.context);
  const duckdb::unique_ptr<Step> root = prepare(request, optimizer, std::move(bound.plan));
  const auto plan = std::make_shared<circuits::Plan>();
  plan->inputs.resize(request.sources.size());
  Lowering lowering(request, optimizer, *plan);
  const ColumnIds outputs = outputs_of(*root);
  ColumnIds needed;
  for (const ColumnId id : outputs) add_id(needed, id);
  Flow flow = lowering.lower(*root, needed);
  Items items;
  for (const rows::Field& column : request.columns) {
    Expression value = flow.column(outputs.at(items.size())).reference();
    value->SetAlias(column.name);
    items.push_back(
        {lowering.new_id(), duckdb::BoundCastExpression::AddCastToType(
                                request.context, std::move(value), column.type.logical)});
  }
  flow = lowering.project(flow, std::move(items), true);
  lowering.finish_inputs();
  if (request.emits_on_close && (!flow.is_append_only || lowering.relied_on == 0)) {
    sql::raise(
        sql::Failure{sql::Condition::feature_not_supported,
                     "EMIT ON WINDOW CLOSE needs a window that a watermark closes",
                     "Declare WATERMARK FOR the window's column on its stream, and group by "
                     "window_start or, for a session, window_end. Tables, views and compacted "
                     "streams can always change, so join those in a view of this one."});
  }
  plan->result = {flow.heading().types, flow.columns.size()};
  plan->has_key = flow.key.has_value();
  for (const ColumnId id : flow.key.value_or(ColumnIds())) {
    if (!std::ranges::contains(plan->result.key, flow.place_of(id)))
      plan->result.key.push_back(flow.place_of(id));
  }
  std::ranges::sort(plan->result.key);
  plan->is_append_only = flow.is_append_only;
  return plan;
}

}  // namespace weir::view_plans
