#include "views/history_scan.hpp"

#include <absl/cleanup/cleanup.h>

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/execution/execution_context.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/parallel/thread_context.hpp>
#include <numeric>

#include "dialect/kernels.hpp"
#include "sql_streams/scan_plan.hpp"
#include "sql_streams/stream_database.hpp"
#include "views/event_time.hpp"
#include "views/stream_reader.hpp"

namespace weir::views {
namespace {

using sql_streams::StreamTable;

/// Nothing unless the stream still has each column as the view has it.
std::optional<duckdb::vector<duckdb::column_t>> ids_in(const StreamTable& table,
                                                       const View::Input& pinned,
                                                       const circuits::Heading& wanted) {
  duckdb::vector<duckdb::column_t> ids;
  const std::vector<sql_streams::StreamColumn>& columns = table.shape().columns;
  for (const std::string& name : wanted.names) {
    if (const View::Input::Column* const own = pinned.find(name)) {
      const auto found = std::ranges::find(columns, own->key, &sql_streams::StreamColumn::key);
      if (found == columns.end() || found->type != own->type.logical) return std::nullopt;
      ids.push_back(found - columns.begin());
    } else {
      const auto& names = sql_streams::system_column_names;
      ids.push_back(duckdb::VIRTUAL_COLUMN_START +
                    (std::ranges::find(names, name) - names.begin()));
    }
  }
  return ids;
}

/// One part's share of the scan.
class PartScan {
 public:
  PartScan(duckdb::ClientContext& context, const duckdb::TableFunction& function,
           duckdb::TableFunctionInitInput& input, duckdb::GlobalTableFunctionState& shared,
           const circuits::Types& types, size_t partition_count)
      : latest(partition_count, circuits::no_time),
        function_(function),
        thread_(context),
        execution_(context, thread_, nullptr),
        local_(function.init_local(execution_, input, &shared)),
        input_(input.bind_data, local_.get(), &shared) {
    chunk.Initialize(context, types);
  }

  [[nodiscard]] bool next() {
    if (is_finished) return false;
    chunk.Reset();
    function_.function(execution_.client, input_, chunk);
    is_finished = chunk.size() == 0;
    return !is_finished;
  }

  /// The last column has the partitions.
  void note_times(size_t column, int64_t max_lead) {
    const int64_t furthest = wall_microseconds() + max_lead;
    const sql::Operand<int64_t> times(chunk.data[column], chunk.size());
    const sql::Operand<int32_t> partitions(chunk.data.back(), chunk.size());
    for (size_t row = 0; row < chunk.size(); ++row) {
      if (times.has(row) && times[row] <= furthest)
        latest[partitions[row]] = std::max(latest[partitions[row]], times[row]);
    }
  }

  duckdb::DataChunk chunk;
  std::vector<int64_t> latest;
  bool is_finished = false;

 private:
  const duckdb::TableFunction& function_;
  duckdb::ThreadContext thread_;
  duckdb::ExecutionContext execution_;
  const duckdb::unique_ptr<duckdb::LocalTableFunctionState> local_;
  duckdb::TableFunctionInput input_;
};

void push_scan(Workbench& bench, duckdb::ClientContext& context, StreamTable& table,
               duckdb::vector<duckdb::column_t> ids, RunningView& view, size_t input,
               const std::function<void(size_t)>& step) {
  const circuits::Plan::Input& planned = view.plan().inputs[input];
  circuits::Types types = planned.columns.types;
  duckdb::vector<duckdb::column_t> given(ids.size());
  std::ranges::iota(given, 0);
  if (planned.time_column || ids.empty()) {
    ids.push_back(duckdb::VIRTUAL_COLUMN_START +
                  std::to_underlying(sql_streams::SystemColumn::partition));
    types.emplace_back(duckdb::LogicalType::INTEGER);
  }
  duckdb::unique_ptr<duckdb::FunctionData> plan;
  const duckdb::TableFunction function = table.GetScanFunction(context, plan);
  plan->Cast<sql_streams::ScanPlan>().is_unordered = true;
  duckdb::TableFunctionInitInput start(plan.get(), ids, {}, nullptr);
  const auto shared = function.init_global(context, start);
  std::deque<PartScan> scans;
  std::vector<int64_t>& latest = view.ledger.inputs[input].latest;
  while (scans.size() < view.view->part_count)
    scans.emplace_back(context, function, start, *shared, types, latest.size());
  while (!std::ranges::all_of(scans, &PartScan::is_finished)) {
    std::atomic<size_t> total = 0;
    bench.run_crew(scans.size(), [&](size_t part) {
      PartScan& scan = scans[part];
      duckdb::DataChunk rows;
      if (!given.empty()) rows.InitializeEmpty(planned.columns.types);
      size_t count = 0;
      while (count < bench.step_bytes() && !view.circuit().part(part).is_full() && scan.next()) {
        count += scan.chunk.size();
        if (planned.time_column) scan.note_times(*planned.time_column, planned.max_lead);
        for (const size_t column : given) rows.data[column].Reference(scan.chunk.data[column]);
        rows.SetCardinality(scan.chunk.size());
        view.push(part, input, {rows});
      }
      total += count;
    });
    step(total);
  }
  for (const PartScan& scan : scans)
    std::ranges::transform(latest, scan.latest, latest.begin(), std::ranges::max);
}

}  // namespace

bool scan_history(Workbench& bench, RunningView& view, size_t input,
                  const std::function<void(size_t)>& step) {
  const View::Input& pinned = view.view->inputs[input];
  // A derived stream keeps the order of its input.
  if (view.plan().inputs[input].has_record_rules || view.outbox) return false;
  const row_plans::Machine::Services& services = bench.processor().machine().services();
  duckdb::Connection connection(services.instance);
  duckdb::ClientContext& context = *connection.context;
  connection.BeginTransaction();
  services.streams.begin_statement(context, bench.caller());
  const absl::Cleanup end = [&] { services.streams.end_statement(context); };
  const duckdb::EntryLookupInfo lookup(duckdb::CatalogType::TABLE_ENTRY, pinned.name);
  auto* const table = dynamic_cast<StreamTable*>(
      duckdb::Catalog::GetEntry(context, sql::database_name, pinned.schema, lookup,
                                duckdb::OnEntryNotFound::RETURN_NULL)
          .get());
  if (table == nullptr || table->source().stream->id.value != pinned.relation.value ||
      table->shape().columns.empty())
    return false;
  const sql_streams::Source& source = table->source();
  const auto ids = ids_in(*table, pinned, view.plan().inputs[input].columns);
  if (!ids || rules_of(*source.stream) != pinned.rules) return false;

  Ledger::Input& own = view.ledger.inputs[input];
  fit_partitions(own, source.stream->partition_count());
  push_scan(bench, context, *table, *ids, view, input, step);
  StreamReader reader(bench, pinned.rules, own.positions);
  reader.positions.resize(source.stream->partition_count());
  for (const streams::Slice& slice : or_raise(source.slices({}))) {
    Offset& next = reader.positions[slice.partition.value].next;
    next = std::max(next, slice.offsets.end);
  }
  reader.note_undecided(*source.stream, source.cut);
  own.positions = reader.positions;
  return true;
}

}  // namespace weir::views
