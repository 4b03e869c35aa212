#include "sql_streams/scan.hpp"

#include <duckdb/execution/partition_info.hpp>
#include <duckdb/planner/expression.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>

#include "sql_streams/thread_scan.hpp"
#include "sql_streams/unserialisable.hpp"
#include "sql_streams/visibility.hpp"

namespace weir::sql_streams {
namespace {

using duckdb::ClientContext;
using duckdb::FunctionData;
using duckdb::make_uniq;
using duckdb::unique_ptr;

unique_ptr<duckdb::GlobalTableFunctionState> start_scan(ClientContext& context,
                                                        duckdb::TableFunctionInitInput& input) {
  const auto& plan = input.bind_data->Cast<ScanPlan>();
  if (plan.table.shape().inferred.overflowed) {
    plan.statement->note_overflow(plan.table.source().stream->name);
  }
  const bool asks_shown = std::ranges::any_of(input.column_ids, [&](duckdb::column_t id) {
    return plan.table.system_column(id) == SystemColumn::is_shown;
  });
  if ((plan.purpose == ScanPlan::Purpose::table ||
       (plan.purpose == ScanPlan::Purpose::runs && asks_shown)) &&
      !plan.visibility && !plan.bounds.is_empty()) {
    plan.visibility = find_visible(context, plan);
  }
  auto shared = make_uniq<SharedScan>();
  if (plan.reads_parquet && ParquetHistory::exists_for(plan.table)) {
    shared->parquet = std::make_unique<ParquetHistory>(plan, input.column_indexes);
  }
  shared->queue = make_queue(context, plan, shared->parquet.get());
  return shared;
}

unique_ptr<duckdb::LocalTableFunctionState> join_scan(duckdb::ExecutionContext& context,
                                                      duckdb::TableFunctionInitInput& input,
                                                      duckdb::GlobalTableFunctionState* shared) {
  return make_uniq<ThreadScan>(context.client, input, shared->Cast<SharedScan>());
}

void scan(ClientContext& context, duckdb::TableFunctionInput& input, duckdb::DataChunk& chunk) {
  input.local_state->Cast<ThreadScan>().next_chunk(context, chunk);
}

void learn_bounds(ClientContext& context, duckdb::LogicalGet& scan, FunctionData* data,
                  duckdb::vector<unique_ptr<duckdb::Expression>>& filters) {
  auto& plan = data->Cast<ScanPlan>();
  for (const auto& filter : filters) plan.bounds.narrow(context, plan.table, scan, *filter);
}

unique_ptr<duckdb::NodeStatistics> estimate_rows(ClientContext& context, const FunctionData* data) {
  return make_uniq<duckdb::NodeStatistics>(data->Cast<ScanPlan>().table.size(context).records);
}

duckdb::InsertionOrderPreservingMap<std::string> explain(
    duckdb::TableFunctionToStringInput& input) {
  const auto& plan = input.bind_data->Cast<ScanPlan>();
  duckdb::InsertionOrderPreservingMap<std::string> facts;
  facts["Stream"] = plan.table.source().stream->name;
  if (std::string bounds = plan.bounds.describe(); !bounds.empty()) facts["Reads"] = bounds;
  if (plan.ranking) {
    facts["Reads First"] = std::string(plan.ranking->is_descending ? "greatest " : "least ")
                               .append(name_of(plan.ranking->column));
  }
  return facts;
}

}  // namespace

duckdb::TableFunction scan_function() {
  duckdb::TableFunction function("stream_scan", {}, scan, nullptr, start_scan, join_scan);
  function.projection_pushdown = true;
  function.pushdown_complex_filter = learn_bounds;
  function.cardinality = estimate_rows;
  function.to_string = explain;
  function.get_partition_data = [](ClientContext&, duckdb::TableFunctionGetPartitionInput& input) {
    return duckdb::OperatorPartitionData(input.local_state->Cast<ThreadScan>().portion_number());
  };
  function.get_bind_info = [](const duckdb::optional_ptr<FunctionData> data) {
    return duckdb::BindInfo(data->Cast<ScanPlan>().table);
  };
  refuse_serialising(function);
  return function;
}

void take_filters(duckdb::TableFunction& scan, const StreamTable& table) {
  if (!ParquetHistory::exists_for(table)) return;
  scan.filter_pushdown = true;
  scan.filter_prune = true;
  // The reader orders filters by their cost, so one could come before another that guards it.
  scan.pushdown_expression = [](ClientContext&, const duckdb::LogicalGet&,
                                duckdb::Expression& filter) { return !filter.CanThrow(); };
}

ScanPlan* scan_plan_of(const duckdb::LogicalOperator& step) {
  if (step.type != duckdb::LogicalOperatorType::LOGICAL_GET) return nullptr;
  return dynamic_cast<ScanPlan*>(step.Cast<duckdb::LogicalGet>().bind_data.get());
}

}  // namespace weir::sql_streams
