#include "sql_streams/scan_report.hpp"

#include <absl/strings/str_cat.h>

#include <duckdb/execution/operator/helper/physical_explain_analyze.hpp>
#include <duckdb/execution/operator/scan/physical_table_scan.hpp>
#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/main/query_profiler.hpp>
#include <duckdb/planner/operator/logical_explain.hpp>
#include <duckdb/planner/operator/logical_extension_operator.hpp>

#include "sql_streams/scan_plan.hpp"

namespace weir::sql_streams {
namespace {

using namespace duckdb;  // Nearly every name here is DuckDB's.

InsertionOrderPreservingMap<string> facts_of(ClientContext& context, const PhysicalTableScan& scan,
                                             const ScanPlan& plan) {
  InsertionOrderPreservingMap<string> facts = scan.ParamsToString();
  const auto add = [&](const char* name, uint64_t read, uint64_t all) {
    facts[name] = absl::StrCat(read, " read\n", all - std::min(read, all), " skipped");
  };
  const Tally& tally = *plan.tally;
  const StreamTable::Size size = plan.table.size(context);
  const size_t columns = plan.table.shape().columns.size();
  const auto is_own = [&](const ColumnIndex& column) { return column.GetPrimaryIndex() < columns; };
  add("Columns", static_cast<uint64_t>(std::ranges::count_if(scan.column_ids, is_own)), columns);
  add("Partitions", tally.partitions.size(),
      static_cast<uint64_t>(plan.table.source().stream->partition_count()));
  facts["Batches"] = absl::StrCat(tally.batches.load(), " read");
  add("Records", tally.records, size.records);
  add("Bytes", tally.bytes, size.bytes);
  if (tally.groups_read + tally.groups_skipped + tally.groups_unreadable > 0) {
    facts["Parquet Rows"] = absl::StrCat(tally.parquet_rows.load(), " read");
    facts["Row Groups"] =
        absl::StrCat(tally.groups_read.load(), " read\n", tally.groups_skipped.load(), " skipped\n",
                     tally.groups_unreadable.load(), " unreadable");
  }
  if (plan.visibility) {
    facts["Finding Versions"] = absl::StrCat(plan.helper_tally->records.load(), " records read");
  }
  return facts;
}

/// DuckDB asks a scan for its figures thread by thread, and not at all if a LIMIT stops it. This
/// asks once the whole query has run.
class ReportingExplain final : public PhysicalExplainAnalyze {
 public:
  using PhysicalExplainAnalyze::PhysicalExplainAnalyze;

  SinkFinalizeType Finalize(Pipeline& pipeline, Event& event, ClientContext& context,
                            OperatorSinkFinalizeInput& input) const override {
    QueryProfiler& profiler = QueryProfiler::Get(context);
    OperatorProfiler figures(context);
    for (const auto& [step, node] : profiler.GetTreeMap()) {
      if (step.get().type != PhysicalOperatorType::TABLE_SCAN) continue;
      const auto& scan = step.get().Cast<PhysicalTableScan>();
      if (const auto* plan = dynamic_cast<const ScanPlan*>(scan.bind_data.get())) {
        figures.GetOperatorInfo(scan).extra_info = facts_of(context, scan, *plan);
      }
    }
    profiler.Flush(figures);
    return PhysicalExplainAnalyze::Finalize(pipeline, event, context, input);
  }
};

class LogicalReport final : public LogicalExtensionOperator {
 public:
  explicit LogicalReport(LogicalExplain& explain) : format_(explain.explain_format) {
    children = std::move(explain.children);
  }

  PhysicalOperator& CreatePlan(ClientContext& /*context*/,
                               PhysicalPlanGenerator& planner) override {
    PhysicalOperator& query = planner.CreatePlan(*children.front());
    PhysicalOperator& explain = planner.Make<ReportingExplain>(types, format_);
    explain.children.push_back(query);
    return explain;
  }
  vector<ColumnBinding> GetColumnBindings() override { return GenerateColumnBindings(0, 2); }

 private:
  void ResolveTypes() override { types = {LogicalType::VARCHAR, LogicalType::VARCHAR}; }

  ExplainFormat format_;
};

}  // namespace

void report_scans(unique_ptr<LogicalOperator>& plan) {
  if (plan->type != LogicalOperatorType::LOGICAL_EXPLAIN) return;
  auto& explain = plan->Cast<LogicalExplain>();
  if (explain.explain_type == ExplainType::EXPLAIN_ANALYZE)
    plan = make_uniq<LogicalReport>(explain);
}

}  // namespace weir::sql_streams
