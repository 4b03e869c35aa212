#include "sql_streams/scan.hpp"

#include <duckdb/execution/partition_info.hpp>
#include <duckdb/planner/expression.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>

#include "sql_streams/skipping.hpp"

namespace weir::sql_streams {
namespace {

using duckdb::ClientContext;
using duckdb::FunctionData;
using duckdb::idx_t;
using duckdb::make_uniq;
using duckdb::unique_ptr;

/// A chunk of large records ends early.
constexpr size_t max_chunk_bytes = 8 * mib;

struct Plan final : FunctionData {
  explicit Plan(StreamTable& scanned)
      : statement(scanned.statement().shared_from_this()), table(scanned) {}

  unique_ptr<FunctionData> Copy() const override { return make_uniq<Plan>(*this); }
  bool Equals(const FunctionData& other) const override { return this == &other; }
  /// The columns and the cut are those of one statement.
  bool SupportStatementCache() const override { return false; }

  std::shared_ptr<Statement> statement;
  StreamTable& table;
  ScanBounds bounds;
};

struct SharedScan final : duckdb::GlobalTableFunctionState {
  idx_t MaxThreads() const override { return std::max<idx_t>(1, slices.size()); }

  std::vector<streams::Slice> slices;
  std::atomic<size_t> next_slice = 0;
  std::atomic<uint64_t> undecodable = 0;
};

schema::Wanted to_wanted(const duckdb::ColumnIndex& column, const duckdb::LogicalType& type) {
  schema::Wanted wanted{column.GetPrimaryIndex()};
  if (type.id() != duckdb::LogicalTypeId::STRUCT) return wanted;
  for (const duckdb::ColumnIndex& field : column.GetChildIndexes()) {
    wanted.fields.push_back(
        to_wanted(field, duckdb::StructType::GetChildType(type, field.GetPrimaryIndex())));
  }
  return wanted;
}

/// One thread's part in a scan.
class ThreadScan final : public duckdb::LocalTableFunctionState {
 public:
  ThreadScan(const Plan& plan, SharedScan& shared, std::span<const duckdb::ColumnIndex> columns)
      : plan_(plan),
        shared_(shared),
        reader_(plan.table.source()),
        max_list_bytes_(plan.table.source().streams->memory().query_bytes() / 4 + max_chunk_bytes) {
    const schema::Schema& values = *plan.table.inferred().schema;
    std::vector<schema::Wanted> wanted;
    for (size_t place = 0; place < columns.size(); ++place) {
      const duckdb::column_t id = columns[place].GetPrimaryIndex();
      if (const std::optional<SystemColumn> system = plan.table.system_column(id)) {
        system_places_.emplace_back(*system, place);
      } else if (id != duckdb::COLUMN_IDENTIFIER_EMPTY) {
        wanted.push_back(to_wanted(columns[place], values.column_type(id)));
        value_places_.push_back(place);
      } else {
        empty_place_ = place;
      }
    }
    decoder_ = values.make_decoder(wanted, max_list_bytes_);
  }

  [[nodiscard]] size_t slice_index() const { return slice_index_; }

  /// Fills `chunk` from one slice. An empty chunk means that no slice is left.
  void next_chunk(ClientContext& context, duckdb::DataChunk& chunk) {
    std::vector<duckdb::Vector*> vectors;
    vectors.reserve(value_places_.size());
    for (const size_t place : value_places_) vectors.push_back(&chunk.data[place]);
    decoder_->begin(vectors);
    size_t rows = fill(context, chunk);
    while (rows == 0 && open_next_slice()) rows = fill(context, chunk);
    decoder_->finish();
    if (empty_place_) chunk.data[*empty_place_].Reference(duckdb::Value::BOOLEAN(true));
    chunk.SetCardinality(rows);
  }

 private:
  bool open_next_slice() {
    const size_t index = shared_.next_slice++;
    if (index >= shared_.slices.size()) return false;
    slice_index_ = index;
    const streams::Slice& slice = shared_.slices[index];
    reader_.open(slice.partition, {slice.offsets, plan_.bounds.selection.timestamps});
    const auto& suspect = plan_.table.inferred().suspect;
    const auto found = suspect.find(slice.partition);
    suspect_ = found == suspect.end() ? nullptr : &found->second;
    return true;
  }

  bool next_batch(ClientContext& context) {
    if (!value_or_throw(context, reader_.next_batch())) return false;
    const record::Batch batch(reader_.batch().bytes);
    checks_values_ =
        suspect_ != nullptr && suspect_->overlaps({batch.base_offset(), batch.end_offset()});
    return true;
  }

  size_t fill(ClientContext& context, duckdb::DataChunk& chunk) {
    SystemRow from{.partition = reader_.partition()};
    const record::Record& record = from.record;
    size_t rows = 0;
    size_t record_bytes = 0;
    size_t list_bytes = 0;
    uint64_t undecodable = 0;
    while (rows < STANDARD_VECTOR_SIZE && record_bytes + list_bytes < max_chunk_bytes) {
      if (!reader_.next_record(from.record)) {
        if (next_batch(context)) continue;
        break;
      }
      from.error = checks_values_ && record.value ? decoder_->fault(*record.value) : std::nullopt;
      if (from.error) ++undecodable;
      list_bytes = decoder_->write(from.error ? std::nullopt : record.value, rows);
      for (const auto& [column, place] : system_places_) {
        write_system_column(column, from, chunk.data[place], rows, max_list_bytes_);
      }
      record_bytes +=
          record.key.value_or("").size() + record.value.value_or("").size() + record.headers.size();
      ++rows;
    }
    if (undecodable > 0) {
      plan_.statement->note_undecodable(plan_.table.source().stream->name,
                                        shared_.undecodable += undecodable);
    }
    return rows;
  }

  const Plan& plan_;
  SharedScan& shared_;
  SliceReader reader_;
  const size_t max_list_bytes_;
  std::unique_ptr<schema::Decoder> decoder_;
  /// Where in a chunk each column goes.
  std::vector<size_t> value_places_;
  std::vector<std::pair<SystemColumn, size_t>> system_places_;
  std::optional<size_t> empty_place_;
  size_t slice_index_ = 0;
  const OffsetSet* suspect_ = nullptr;
  bool checks_values_ = false;
};

unique_ptr<duckdb::GlobalTableFunctionState> start_scan(ClientContext& context,
                                                        duckdb::TableFunctionInitInput& input) {
  const auto& plan = input.bind_data->Cast<Plan>();
  const ScanBounds& bounds = plan.bounds;
  const Source& source = plan.table.source();
  if (plan.table.inferred().overflowed) plan.statement->note_overflow(source.stream->name);
  auto shared = make_uniq<SharedScan>();
  if (bounds.is_empty()) return shared;
  for (streams::Slice& slice : value_or_throw(context, source.slices(bounds.selection))) {
    if (slice.partition < bounds.first_partition || slice.partition > bounds.last_partition)
      continue;
    slice.offsets.first = std::max(slice.offsets.first, bounds.selection.offsets.first);
    slice.offsets.end = std::min(slice.offsets.end, bounds.selection.offsets.end);
    shared->slices.push_back(slice);
  }
  return shared;
}

unique_ptr<duckdb::LocalTableFunctionState> join_scan(duckdb::ExecutionContext& /*context*/,
                                                      duckdb::TableFunctionInitInput& input,
                                                      duckdb::GlobalTableFunctionState* shared) {
  return make_uniq<ThreadScan>(input.bind_data->Cast<Plan>(), shared->Cast<SharedScan>(),
                               input.column_indexes);
}

void scan(ClientContext& context, duckdb::TableFunctionInput& input, duckdb::DataChunk& chunk) {
  input.local_state->Cast<ThreadScan>().next_chunk(context, chunk);
}

void learn_bounds(ClientContext& context, duckdb::LogicalGet& scan, FunctionData* data,
                  duckdb::vector<unique_ptr<duckdb::Expression>>& filters) {
  auto& plan = data->Cast<Plan>();
  for (const auto& filter : filters) plan.bounds.narrow(context, plan.table, scan, *filter);
}

unique_ptr<duckdb::NodeStatistics> estimate_rows(ClientContext& /*context*/,
                                                 const FunctionData* data) {
  return make_uniq<duckdb::NodeStatistics>(data->Cast<Plan>().table.inferred().estimated_rows);
}

duckdb::InsertionOrderPreservingMap<std::string> explain(
    duckdb::TableFunctionToStringInput& input) {
  const auto& plan = input.bind_data->Cast<Plan>();
  duckdb::InsertionOrderPreservingMap<std::string> facts;
  facts["Stream"] = plan.table.source().stream->name;
  if (std::string bounds = plan.bounds.describe(); !bounds.empty()) facts["Reads"] = bounds;
  return facts;
}

}  // namespace

duckdb::TableFunction scan_function() {
  duckdb::TableFunction function(scan_function_name, {}, scan, nullptr, start_scan, join_scan);
  function.projection_pushdown = true;
  function.pushdown_complex_filter = learn_bounds;
  function.cardinality = estimate_rows;
  function.to_string = explain;
  function.get_partition_data = [](ClientContext&, duckdb::TableFunctionGetPartitionInput& input) {
    return duckdb::OperatorPartitionData(input.local_state->Cast<ThreadScan>().slice_index());
  };
  function.get_bind_info = [](const duckdb::optional_ptr<FunctionData> data) {
    return duckdb::BindInfo(data->Cast<Plan>().table);
  };
  // Optimizers copy and compare plans by serialising them. Without this refusal they would take
  // two streams with the same columns for one.
  function.verify_serialization = false;
  function.serialize = [](duckdb::Serializer&, const duckdb::optional_ptr<FunctionData>,
                          const duckdb::TableFunction&) {
    throw duckdb::NotImplementedException("a stream scan cannot be serialised");
  };
  function.deserialize = [](duckdb::Deserializer&,
                            duckdb::TableFunction&) -> unique_ptr<FunctionData> {
    throw duckdb::NotImplementedException("a stream scan cannot be deserialised");
  };
  return function;
}

unique_ptr<FunctionData> plan_scan(StreamTable& table) { return make_uniq<Plan>(table); }

}  // namespace weir::sql_streams
