#include "sql_streams/parquet_history.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "sql_streams/lake_columns.hpp"
#include "sql_streams/visibility.hpp"

namespace weir::sql_streams {
namespace {

/// A scan in the stream's order comes back to each file for every partition, but the footers of a
/// long history do not fit in memory.
constexpr size_t max_open_files = 64;

std::optional<lake::SystemField> field_for(SystemColumn column) {
  switch (column) {
    using enum lake::SystemField;
    case SystemColumn::partition:
      return partition;
    case SystemColumn::offset:
    case SystemColumn::position:
      return offset;
    case SystemColumn::timestamp:
      return timestamp;
    case SystemColumn::key:
      return key;
    case SystemColumn::error:
      return error;
    case SystemColumn::op:
      return op;
    case SystemColumn::time:
      return time;
    case SystemColumn::commit_time:
      return commit_time;
    case SystemColumn::arrival:
      return arrival;
    case SystemColumn::is_live:
      return is_live;
    case SystemColumn::value:
    case SystemColumn::headers:
    case SystemColumn::is_shown:
      return std::nullopt;
  }
  std::unreachable();
}

/// The time that DuckDB takes to read a Parquet list doubles with each level of lists around it.
constexpr size_t max_parquet_list_depth = 6;

size_t list_depth(const duckdb::LogicalType& type) {
  if (type.InternalType() == duckdb::PhysicalType::LIST)
    return 1 + list_depth(duckdb::ListType::GetChildType(type));
  if (type.InternalType() != duckdb::PhysicalType::STRUCT) return 0;
  size_t depth = 0;
  for (const auto& [name, field] : duckdb::StructType::GetChildTypes(type))
    depth = std::max(depth, list_depth(field));
  return depth;
}

}  // namespace

bool ParquetHistory::exists_for(const StreamTable& table) {
  const lake::Lake* const lake = table.statement().lake();
  if (lake == nullptr) return false;
  const lake::TableHandle files = lake->find(table.source().stream->id);
  return files && !files->files.empty();
}

ParquetHistory::ParquetHistory(const ScanPlan& plan, std::span<const duckdb::ColumnIndex> columns)
    : plan_(plan) {
  for (const duckdb::ColumnIndex& column : columns) columns_.push_back(column.GetPrimaryIndex());
}

std::span<const lake::UsableRun> ParquetHistory::runs() {
  std::call_once(found_, [this] { find_runs(); });
  return runs_;
}

std::span<const lake::UsableRun> ParquetHistory::runs_from(PartitionId partition, Offset offset) {
  const auto end_of = [](const lake::UsableRun& usable) {
    return std::pair(usable.run->partition, usable.offsets.end);
  };
  return {std::ranges::upper_bound(runs(), std::pair(partition, offset), {}, end_of),
          std::ranges::upper_bound(runs(), std::pair(partition, Offset::max()), {}, end_of)};
}

void ParquetHistory::find_runs() {
  if (can_differ()) return;
  const Source& source = plan_.table.source();
  auto view = plan_.statement->lake()->view(*source.stream, source.cut.time,
                                            lake_columns(plan_.table.shape()));
  if (!view) {
    log::debug("parquet_not_read",
               {{"stream", source.stream->name}, {"error", view.error().message}});
    return;
  }
  view_ = *std::move(view);
  if (!view_.table) return;
  std::map<const lake::File*, bool> served;
  for (lake::UsableRun usable : lake::usable_runs(*view_.table, view_.present)) {
    const auto [file, is_new] = served.try_emplace(usable.file);
    if (is_new) file->second = serves(*usable.file);
    usable.offsets.end = std::min(usable.offsets.end, source.end_of(usable.run->partition));
    if (file->second && usable.offsets.first < usable.offsets.end) runs_.push_back(usable);
  }
}

/// A feed's files have its keys as they were sent, and show a deletion as the row that it removes.
bool ParquetHistory::can_differ() const {
  const TableShape& shape = plan_.table.shape();
  if (!shape.is_change_feed) return false;
  const bool is_other_image =
      plan_.image != Image::either && plan_.purpose != ScanPlan::Purpose::table;
  return std::ranges::any_of(columns_, [&](duckdb::column_t id) {
    if (id < shape.columns.size()) return is_other_image;
    return plan_.purpose == ScanPlan::Purpose::helper &&
           plan_.table.system_column(id) == SystemColumn::key;
  });
}

bool ParquetHistory::serves(const lake::File& file) const {
  if (plan_.visibility && !plan_.visibility->truncations.is_empty() &&
      !file.place_of(lake::SystemField::time)) {
    return false;
  }
  const std::vector<lake::Field>& fields = view_.present.schema.columns;
  return std::ranges::all_of(columns_, [&](duckdb::column_t id) {
    if (id < plan_.table.shape().columns.size()) {
      return lake::Present::knows(file, fields[id]) &&
             list_depth(plan_.table.shape().columns[id].type) <= max_parquet_list_depth;
    }
    const std::optional<SystemColumn> system = plan_.table.system_column(id);
    if (!system || system == SystemColumn::is_shown) return true;
    const std::optional<lake::SystemField> field = field_for(*system);
    return field && file.place_of(*field);
  });
}

std::optional<size_t> ParquetHistory::place_in(const lake::File& file, size_t place) const {
  const duckdb::column_t id = columns_[place];
  if (id < plan_.table.shape().columns.size()) {
    return file.place_of(view_.present.schema.columns[id].id);
  }
  return plan_.table.system_column(id).and_then(field_for).and_then(
      [&](lake::SystemField field) { return file.place_of(field); });
}

bool ParquetHistory::wants_values() const {
  return plan_.visibility || std::ranges::any_of(columns_, [](duckdb::column_t id) {
           return id != duckdb::COLUMN_IDENTIFIER_EMPTY;
         });
}

std::shared_ptr<ParquetHistory::OpenFile> ParquetHistory::slot_of(const lake::File& file) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = open_files_.find(&file); found != open_files_.end()) return found->second;
  if (open_files_.size() >= max_open_files) open_files_.clear();
  return open_files_[&file] = std::make_shared<OpenFile>();
}

Result<std::shared_ptr<const lake::CheckedFile>> ParquetHistory::open(
    const lake::File& file) const {
  return plan_.statement->lake()->open_file(lake::FileHandle(view_.table, &file));
}

uint64_t rows_in_group_of(const lake::UsableRun& usable) {
  const auto group =
      std::ranges::equal_range(usable.file->runs, usable.run->row_group, {}, &lake::Run::row_group);
  return group.back().first_row + group.back().rows - group.front().first_row;
}

}  // namespace weir::sql_streams
