#include "lake_builder/file_series.hpp"

#include <absl/strings/match.h>

#include <algorithm>
#include <duckdb/storage/buffer_manager.hpp>

#include "lake/lake.hpp"
#include "lake/vectors.hpp"

namespace weir::lake_builder {
namespace {

using duckdb::FlatVector;
using lake::SystemField;

constexpr size_t most_group_rows = 122'880;
/// A reader of one partition then reads no other's rows, and the groups are still large enough.
constexpr size_t least_rows_to_end_with_span = 30'000;

Timestamp from_sql(int64_t microseconds) {
  if (microseconds == duckdb::timestamp_t::infinity().value) return Timestamp::max();
  if (microseconds == duckdb::timestamp_t::ninfinity().value) return Timestamp::min();
  return Timestamp(microseconds / 1000);
}

}  // namespace

FileSeries::FileSeries(Workshop& workshop, duckdb::ClientContext& context, StreamId stream,
                       std::span<const Span> spans, const Layout& layout)
    : workshop_(workshop),
      context_(context),
      stream_(stream),
      column_count_(layout.columns.size()),
      breadth_(layout.columns),
      has_dictionaries_(layout.has_dictionaries),
      fields_(layout.columns.begin(), layout.columns.end()),
      spans_(spans),
      unclaimed_(spans.front().offsets.first) {
  for (const SystemField system : layout.system_fields) {
    lake::Field field = lake::field_of(system);
    // SQL does not reserve the names of those that users cannot select.
    while (std::ranges::any_of(fields_, [&](const lake::Field& other) {
      return absl::EqualsIgnoreCase(other.name, field.name);
    })) {
      field.name += '_';
    }
    fields_.push_back(std::move(field));
  }
  duckdb::vector<duckdb::LogicalType> types;
  for (const lake::Field& field : fields_) types.push_back(lake::stored_type(field));
  stored_.Initialize(duckdb::BufferAllocator::Get(context), types, chunk_rows());
}

Status FileSeries::add(duckdb::DataChunk& rows) {
  if (rows.size() == 0) return {};
  stored_.Reset();
  stored_.SetCardinality(rows.size());
  for (size_t place = 0; place < fields_.size(); ++place) {
    lake::convert(rows.data[place], stored_.data[place], rows.size());
    needs_plain_files_ |=
        has_dictionaries_ && lake::has_negative_zero(stored_.data[place], rows.size());
  }
  if (needs_plain_files_) return {};
  stored_.Flatten();

  const bool starts_span = !is_in_span(0);
  while (!is_in_span(0)) leave_span();
  if (output_ && (!has_room_in_group(rows.size()) ||
                  (starts_span && output_->open_rows() >= least_rows_to_end_with_span))) {
    WEIR_TRY(end_row_group());
  }
  if (!output_) {
    output_.emplace(context_, fields_, workshop_.file_bytes + workshop_.row_group_bytes,
                    has_dictionaries_);
  }
  note_runs();
  output_->append(stored_);
  return {};
}

Result<std::vector<std::shared_ptr<lake::File>>> FileSeries::finish() {
  leave_span();
  if (output_) WEIR_TRY(end_file());
  return std::move(files_);
}

duckdb::Vector& FileSeries::system_column(SystemField field) {
  return stored_.data[column_count_ + static_cast<size_t>(std::to_underlying(field) - 1)];
}

bool FileSeries::is_in_span(size_t row) {
  WEIR_ASSERT(!spans_.empty());
  const Span& span = spans_.front();
  return FlatVector::GetData<int32_t>(system_column(SystemField::partition))[row] ==
             span.partition.value &&
         FlatVector::GetData<int64_t>(system_column(SystemField::offset))[row] <
             span.offsets.end.value;
}

/// Its first vectors are counted apart, since a single row takes them.
bool FileSeries::has_room_in_group(size_t rows) const {
  const size_t open_rows = output_->open_rows();
  const bool begins_vectors = open_rows + rows > round_up(open_rows, size_t{STANDARD_VECTOR_SIZE});
  return open_rows + rows <= most_group_rows &&
         output_->open_bytes() <
             workshop_.row_group_bytes + (begins_vectors ? 0 : breadth_.vector_bytes());
}

void FileSeries::note_runs() {
  for (size_t first = 0; first < stored_.size();) {
    while (!is_in_span(first)) leave_span();
    size_t end = is_in_span(stored_.size() - 1) ? stored_.size() : first + 1;
    while (end < stored_.size() && is_in_span(end)) ++end;
    extend_run(std::exchange(first, end), end);
  }
}

void FileSeries::extend_run(size_t first_row, size_t end_row) {
  const auto* const offsets = FlatVector::GetData<int64_t>(system_column(SystemField::offset));
  WEIR_ASSERT(offsets[first_row] >= unclaimed_.value);
  const PartitionId partition = spans_.front().partition;
  if (runs_.empty() || runs_.back().row_group != row_group_ ||
      runs_.back().partition != partition || runs_.back().offsets.end != unclaimed_) {
    runs_.push_back({.partition = partition,
                     .offsets = {unclaimed_},
                     .timestamps = {Timestamp::max(), Timestamp::min()},
                     .row_group = row_group_,
                     .first_row = runs_.empty() ? 0 : runs_.back().first_row + runs_.back().rows});
  }
  lake::Run& run = runs_.back();
  run.offsets.end = unclaimed_ = Offset(offsets[end_row - 1] + 1);
  run.rows += static_cast<uint32_t>(end_row - first_row);

  const auto* const times = FlatVector::GetData<int64_t>(system_column(SystemField::timestamp));
  const auto [least, greatest] = std::ranges::minmax(std::span(times + first_row, times + end_row));
  run.timestamps = {std::min(run.timestamps.least, from_sql(least)),
                    std::max(run.timestamps.greatest, from_sql(greatest))};
  const duckdb::ValidityMask& errors = FlatVector::Validity(system_column(SystemField::error));
  run.undecodable +=
      static_cast<uint32_t>(errors.CountValid(end_row) - errors.CountValid(first_row));
}

/// The span's last run takes in the offsets after its last record, so that readers find no gap.
void FileSeries::leave_span() {
  const Span& span = spans_.front();
  if (!runs_.empty() && unclaimed_ > span.offsets.first)
    runs_.back().offsets.end = span.offsets.end;
  spans_ = spans_.subspan(1);
  if (!spans_.empty()) unclaimed_ = spans_.front().offsets.first;
}

Status FileSeries::end_row_group() {
  const size_t before = output_->written_bytes();
  output_->end_row_group();
  ++row_group_;
  const size_t footer_bytes = (row_group_ + 1) * breadth_.footer_bytes(workshop_.file_bytes);
  const bool has_room =
      2 * output_->written_bytes() - before + footer_bytes <= workshop_.file_bytes;
  return has_room ? Status() : end_file();
}

Status FileSeries::end_file() {
  Bytes contents = output_->finish();
  const auto file = std::make_shared<lake::File>();
  file->object = lake::seal(contents, output_->statistics());
  file->runs = std::exchange(runs_, {});
  for (const lake::Field& field : fields_) file->column_ids.push_back(field.id);
  output_.reset();
  row_group_ = 0;
  WEIR_TRY(workshop_.lake.store(stream_, file, contents));
  files_.push_back(file);
  return {};
}

}  // namespace weir::lake_builder
