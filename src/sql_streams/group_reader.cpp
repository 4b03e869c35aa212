#include "sql_streams/group_reader.hpp"

#include <algorithm>
#include <cmath>
#include <duckdb/parallel/async_result.hpp>
#include <duckdb/planner/filter/conjunction_filter.hpp>
#include <duckdb/planner/filter/constant_filter.hpp>
#include <duckdb/planner/filter/struct_filter.hpp>
#include <parquet_reader.hpp>

#include "lake/vectors.hpp"
#include "sql_streams/lake_files.hpp"
#include "sql_streams/parquet_history.hpp"
#include "sql_streams/part_reader.hpp"
#include "sql_streams/visibility.hpp"

namespace weir::sql_streams {
namespace {

using duckdb::idx_t;
using lake::SystemField;

/// Lets the Parquet reader pass over the rows of a group that belong to other runs.
class RunRows final : public duckdb::DeleteFilter {
 public:
  explicit RunRows(std::span<const lake::UsableRun> runs) : runs_(runs) {}

  idx_t Filter(duckdb::row_t start, idx_t count, duckdb::SelectionVector& kept) override {
    kept.Initialize(STANDARD_VECTOR_SIZE);
    const auto first = static_cast<uint64_t>(start);
    idx_t size = 0;
    for (const lake::UsableRun& usable : runs_) {
      const uint64_t end = std::min(first + count, usable.run->first_row + usable.run->rows);
      for (uint64_t row = std::max(first, usable.run->first_row); row < end; ++row) {
        kept.set_index(size++, row - first);
      }
    }
    return size;
  }

 private:
  std::span<const lake::UsableRun> runs_;
};

/// Whether the Parquet reader gives the right answer to the filter. An expression could fail on a
/// row that is not shown, and a Bloom filter tells apart floats that SQL takes as equal.
bool suits_reader(const duckdb::TableFilter& filter, bool hides_rows) {
  const auto suits = [&](const auto& part) { return suits_reader(*part, hides_rows); };
  switch (filter.filter_type) {
    using enum duckdb::TableFilterType;
    case CONJUNCTION_AND:
      return std::ranges::all_of(filter.Cast<duckdb::ConjunctionAndFilter>().child_filters, suits);
    case CONJUNCTION_OR:
      return std::ranges::all_of(filter.Cast<duckdb::ConjunctionOrFilter>().child_filters, suits);
    case STRUCT_EXTRACT:
      return suits(filter.Cast<duckdb::StructFilter>().child_filter);
    case EXPRESSION_FILTER:
      return !hides_rows;
    case CONSTANT_COMPARISON: {
      const auto& comparison = filter.Cast<duckdb::ConstantFilter>();
      return comparison.comparison_type != duckdb::ExpressionType::COMPARE_EQUAL ||
             !comparison.constant.type().IsFloating() ||
             std::isnormal(comparison.constant.GetValue<double>());
    }
    default:
      return true;
  }
}

/// The column at `place` of a file, with those of its struct's fields that `wanted` names.
duckdb::ColumnIndex project(idx_t place, const duckdb::ColumnIndex& wanted,
                            const duckdb::LogicalType& type) {
  duckdb::vector<duckdb::ColumnIndex> fields;
  if (type.id() == duckdb::LogicalTypeId::STRUCT) {
    for (const duckdb::ColumnIndex& field : wanted.GetChildIndexes()) {
      const idx_t index = field.GetPrimaryIndex();
      fields.push_back(project(index, field, duckdb::StructType::GetChildType(type, index)));
    }
  }
  return duckdb::ColumnIndex(place, std::move(fields));
}

Timestamp to_milliseconds(duckdb::timestamp_t timestamp) {
  if (timestamp == duckdb::timestamp_t::infinity()) return Timestamp::max();
  if (timestamp == duckdb::timestamp_t::ninfinity()) return Timestamp::min();
  return Timestamp(timestamp.value / 1000);
}

class RowGroupReader final : public GroupReader {
 public:
  RowGroupReader(duckdb::ClientContext& context, const GroupRequest& request,
                 std::span<const lake::UsableRun> runs)
      : context_(context), request_(request), runs_(runs), file_(*runs_.front().file) {
    find_checks();
    for (size_t place = 0; place < request.columns.size(); ++place) {
      sources_.push_back(request.parquet.place_in(file_, place));
    }
  }

  void start_reading() {
    if (!checks_rows_ && std::ranges::none_of(sources_, &std::optional<size_t>::has_value)) return;
    open_file();
    choose_columns();
    if (checks_rows_) choose_checked_columns();
    start_scan();
  }

  std::set<PartitionId> find_matching() {
    for (size_t place = 0; place < sources_.size(); ++place) {
      if (request_.filters.on(place) == nullptr) sources_[place].reset();
    }
    open_file();
    choose_columns();
    partitions_ = include(SystemField::partition);
    start_scan();
    std::set<PartitionId> matching;
    while (const idx_t count = read_more()) {
      const auto* const partitions = values_at<int32_t>(partitions_);
      for (idx_t row = 0; row < count; ++row) {
        if (row == 0 || partitions[row] != partitions[row - 1]) matching.emplace(partitions[row]);
      }
    }
    return matching;
  }

  bool next(duckdb::DataChunk& rows) override {
    while (const idx_t count = read_more()) {
      rows.Reset();
      fill(rows, count);
      if (checks_rows_) keep_wanted(rows);
      request_.filters.apply(rows, filtered_);
      if (rows.size() > 0) return true;
    }
    return false;
  }

  uint64_t take_undecodable() override { return std::exchange(undecodable_, 0); }
  bool is_skipped() const override { return is_skipped_; }

 private:
  /// Most row groups are wanted whole, and their rows need not be looked at one by one.
  void find_checks() {
    const ScanPlan& plan = request_.plan;
    const record::TimestampRange& bounds = plan.bounds.selection.timestamps;
    uint64_t faults = 0;
    bool crosses_bounds = false;
    checks_rows_ = plan.visibility != nullptr;
    for (const auto& [file, run, offsets] : runs_) {
      rows_left_ += run->rows;
      faults += request_.counts_values || request_.counts_keys ? run->undecodable : 0;
      checks_rows_ |= offsets != run->offsets;
      crosses_bounds |=
          run->timestamps.least < bounds.least || run->timestamps.greatest > bounds.greatest;
    }
    // A query applies its own bounds, but only the records within them are counted.
    checks_timestamps_ =
        crosses_bounds && (faults > 0 || plan.purpose == ScanPlan::Purpose::helper);
    checks_rows_ |= checks_timestamps_;
    // A LIMIT may stop an ordered scan at any row, and not every error need count.
    checks_errors_ = faults > 0 && (checks_rows_ || !plan.is_unordered || !request_.counts_values ||
                                    plan.table.shape().layout.key.definition != nullptr);
    checks_rows_ |= checks_errors_;
    if (!checks_errors_) undecodable_ = faults;
  }

  void open_file() {
    const std::shared_ptr<ParquetHistory::OpenFile> slot = request_.parquet.slot_of(file_);
    const std::scoped_lock lock(slot->mutex);
    if (!slot->bytes) slot->bytes = value_or_throw(context_, request_.parquet.open(file_));
    bytes_ = slot->bytes;
    reader_ = std::make_unique<duckdb::ParquetReader>(context_, describe_file(*bytes_),
                                                      duckdb::ParquetOptions(), slot->footer);
    slot->footer = reader_->metadata;
  }

  /// Has the reader read the file's column, unless it does already. Returns its place in `read_`.
  size_t include(const duckdb::ColumnIndex& column) {
    duckdb::vector<duckdb::ColumnIndex>& chosen = reader_->column_indexes;
    const idx_t place = column.GetPrimaryIndex();
    const auto found = std::ranges::find(chosen, place, &duckdb::ColumnIndex::GetPrimaryIndex);
    if (found != chosen.end()) return static_cast<size_t>(found - chosen.begin());
    reader_->column_ids.push_back(duckdb::MultiFileLocalColumnId(place));
    chosen.push_back(column);
    return chosen.size() - 1;
  }

  size_t include(SystemField field) {
    return include(duckdb::ColumnIndex(file_.place_of(field).value()));
  }

  void choose_columns() {
    for (size_t place = 0; place < sources_.size(); ++place) {
      if (!sources_[place]) continue;
      const idx_t stored = *sources_[place];
      const duckdb::LogicalType& type = request_.types[place];
      if (reader_->columns[stored].type == type) {
        sources_[place] = include(project(stored, request_.columns[place], type));
        push_filter(place);
      } else {
        sources_[place] = include(duckdb::ColumnIndex(stored));
      }
    }
  }

  void choose_checked_columns() {
    const Visibility* const visibility = request_.plan.visibility.get();
    const bool truncates = visibility != nullptr && !visibility->truncations.is_empty();
    partitions_ = include(SystemField::partition);
    offsets_ = include(SystemField::offset);
    if (checks_timestamps_ || truncates) timestamps_ = include(SystemField::timestamp);
    if (truncates) times_ = include(SystemField::time);
    if (checks_errors_) errors_ = include(SystemField::error);
  }

  void start_scan() {
    duckdb::vector<duckdb::LogicalType> types;
    for (const duckdb::ColumnIndex& column : reader_->column_indexes) {
      types.push_back(reader_->columns[column.GetPrimaryIndex()].type);
    }
    read_.Initialize(context_, types);
    if (rows_left_ < rows_in_group_of(runs_.front())) {
      reader_->deletion_filter = duckdb::make_uniq<RunRows>(runs_);
    }
    reader_->InitializeScan(context_, scan_, {runs_.front().run->row_group});
    // The first call only consults statistics, and fetches what is sure to be needed.
    reader_->Scan(context_, scan_, read_);
    is_skipped_ = scan_.offset_in_group > 0;
  }

  void push_filter(size_t place) {
    const duckdb::TableFilter* const filter = request_.filters.on(place);
    if (filter == nullptr || checks_errors_ || !suits_reader(*filter, checks_rows_)) return;
    if (!reader_->filters) reader_->filters = duckdb::make_uniq<duckdb::TableFilterSet>();
    reader_->filters->PushFilter(duckdb::ColumnIndex(*sources_[place]), filter->Copy());
    filtered_.push_back(place);
  }

  /// Returns how many rows there are, which is none only at the end.
  idx_t read_more() {
    if (!reader_) {
      const idx_t count = std::min<idx_t>(rows_left_, STANDARD_VECTOR_SIZE);
      rows_left_ -= count;
      return count;
    }
    const lake::Run& last = *runs_.back().run;
    while (scan_.group_offset + scan_.offset_in_group < last.first_row + last.rows) {
      reader_->Scan(context_, scan_, read_);
      if (scan_.finished) break;
      if (read_.size() > 0) return read_.size();
    }
    return 0;
  }

  void fill(duckdb::DataChunk& rows, idx_t count) {
    rows.SetCardinality(count);
    for (size_t place = 0; place < sources_.size(); ++place) {
      duckdb::Vector& to = rows.data[place];
      const duckdb::column_t id = request_.columns[place].GetPrimaryIndex();
      if (sources_[place]) {
        duckdb::Vector& from = read_.data[*sources_[place]];
        if (from.GetType() == to.GetType()) {
          to.Reference(from);
        } else {
          from.Flatten(count);
          lake::convert(from, to, count);
        }
      } else if (id == duckdb::COLUMN_IDENTIFIER_EMPTY) {
        to.Reference(duckdb::Value::BOOLEAN(true));
      } else if (request_.plan.table.system_column(id) == SystemColumn::is_shown) {
        shown_ = duckdb::FlatVector::GetData<bool>(to);
        std::fill_n(shown_, count, true);
      } else {
        to.Reference(duckdb::Value(to.GetType()));
      }
    }
  }

  /// Null if the column is not read.
  template <typename T>
  const T* values_at(std::optional<size_t> place) {
    if (!place) return nullptr;
    read_.data[*place].Flatten(read_.size());
    return duckdb::FlatVector::GetData<T>(read_.data[*place]);
  }

  void keep_wanted(duckdb::DataChunk& rows) {
    const ScanPlan& plan = request_.plan;
    const auto* const partitions = values_at<int32_t>(partitions_);
    const auto* const offsets = values_at<int64_t>(offsets_);
    const auto* const timestamps = values_at<duckdb::timestamp_t>(timestamps_);
    const auto* const times = values_at<int64_t>(times_);
    const auto* const errors = values_at<duckdb::string_t>(errors_);
    duckdb::SelectionVector kept(rows.size());
    idx_t count = 0;
    SystemRow from;
    for (idx_t row = 0; row < rows.size(); ++row) {
      from.partition = PartitionId(partitions[row]);
      from.record.offset = Offset(offsets[row]);
      if (timestamps != nullptr) from.record.timestamp = to_milliseconds(timestamps[row]);
      if (times != nullptr) from.time = LogicalTime(static_cast<uint64_t>(times[row]));
      if (!is_selected(from)) continue;
      if (plan.visibility && !plan.visibility->shows(from)) {
        if (plan.hides_rows()) continue;
        if (shown_ != nullptr) shown_[row] = false;
      }
      if (errors != nullptr && !duckdb::FlatVector::IsNull(read_.data[*errors_], row)) {
        count_error({errors[row].GetData(), errors[row].GetSize()});
      }
      kept.set_index(count++, row);
    }
    if (count < rows.size()) rows.Slice(kept, count);
  }

  /// Rows must come in the file's order.
  bool is_selected(const SystemRow& row) {
    const std::pair place(row.partition, row.record.offset);
    while (next_run_ + 1 < runs_.size() &&
           std::pair(runs_[next_run_].run->partition, runs_[next_run_].run->offsets.end) <= place) {
      ++next_run_;
    }
    const streams::OffsetRange& offsets = runs_[next_run_].offsets;
    return row.record.offset >= offsets.first && row.record.offset < offsets.end &&
           (!checks_timestamps_ || request_.plan.bounds.selection.timestamps.overlaps(
                                       {row.record.timestamp, row.record.timestamp}));
  }

  void count_error(ByteView error) {
    if (error.starts_with(key_error_prefix) ? request_.counts_keys : request_.counts_values) {
      ++undecodable_;
    }
  }

  duckdb::ClientContext& context_;
  const GroupRequest& request_;
  const std::span<const lake::UsableRun> runs_;
  const lake::File& file_;
  bool checks_rows_ = false;
  bool checks_timestamps_ = false;
  bool checks_errors_ = false;

  std::shared_ptr<const lake::CheckedFile> bytes_;
  /// Null if only the number of rows matters, which is then counted down.
  std::unique_ptr<duckdb::ParquetReader> reader_;
  uint64_t rows_left_ = 0;
  duckdb::ParquetReaderScanState scan_;
  duckdb::DataChunk read_;
  /// Where in `read_` each of the scan's columns is, and those that the checks need.
  std::vector<std::optional<size_t>> sources_;
  std::optional<size_t> partitions_;
  std::optional<size_t> offsets_;
  std::optional<size_t> timestamps_;
  std::optional<size_t> times_;
  std::optional<size_t> errors_;
  /// The scan's columns whose filters the reader applies.
  std::vector<size_t> filtered_;
  bool* shown_ = nullptr;

  size_t next_run_ = 0;
  uint64_t undecodable_ = 0;
  bool is_skipped_ = false;
};

}  // namespace

std::unique_ptr<GroupReader> GroupReader::open(duckdb::ClientContext& context,
                                               const GroupRequest& request,
                                               const Portion& portion) {
  auto reader = std::make_unique<RowGroupReader>(context, request, portion.stored);
  reader->start_reading();
  return reader;
}

std::set<PartitionId> GroupReader::find_matching(duckdb::ClientContext& context,
                                                 const GroupRequest& request,
                                                 std::span<const lake::UsableRun> runs) {
  return RowGroupReader(context, request, runs).find_matching();
}

}  // namespace weir::sql_streams
