#include "sql_streams/thread_scan.hpp"

#include <duckdb/common/type_visitor.hpp>

#include "base/log.hpp"
#include "sql_streams/key_identity.hpp"
#include "sql_streams/visibility.hpp"

namespace weir::sql_streams {
namespace {

using duckdb::ClientContext;
using typing::Part;

/// A chunk of large records ends early.
constexpr size_t max_chunk_bytes = 8 * mib;

schema::Wanted to_wanted(size_t index, const duckdb::ColumnIndex& column,
                         const duckdb::LogicalType& type) {
  schema::Wanted wanted{index};
  if (type.id() != duckdb::LogicalTypeId::STRUCT) return wanted;
  for (const duckdb::ColumnIndex& field : column.GetChildIndexes()) {
    const size_t place = field.GetPrimaryIndex();
    wanted.fields.push_back(to_wanted(place, field, duckdb::StructType::GetChildType(type, place)));
  }
  return wanted;
}

bool is_list(const duckdb::LogicalType& type) {
  return type.InternalType() == duckdb::PhysicalType::LIST;
}

const OffsetSet* offsets_in(const std::map<PartitionId, OffsetSet>& sets, PartitionId partition) {
  const auto found = sets.find(partition);
  return found == sets.end() ? nullptr : &found->second;
}

duckdb::vector<duckdb::LogicalType> types_of(const StreamTable& table,
                                             std::span<const duckdb::ColumnIndex> columns) {
  duckdb::vector<duckdb::LogicalType> types;
  for (const duckdb::ColumnIndex& column : columns) {
    const duckdb::column_t id = column.GetPrimaryIndex();
    if (id == duckdb::COLUMN_IDENTIFIER_EMPTY) {
      types.emplace_back(duckdb::LogicalType::BOOLEAN);
    } else if (const auto system = table.system_column(id)) {
      types.push_back(type_of(*system));
    } else {
      types.push_back(table.shape().columns[id].type);
    }
  }
  return types;
}

}  // namespace

ThreadScan::ThreadScan(ClientContext& context, const duckdb::TableFunctionInitInput& input,
                       SharedScan& shared)
    : plan_(input.bind_data->Cast<ScanPlan>()),
      shared_(shared),
      columns_(input.column_indexes),
      types_(types_of(plan_.table, columns_)),
      filters_(context, input.filters),
      given_columns_(input.projection_ids),
      reader_(plan_.table.source()),
      max_list_bytes_(plan_.table.source().streams->memory().query_bytes() / 4 + max_chunk_bytes) {
  if (!given_columns_.empty()) all_columns_.Initialize(context, types_);
  for (size_t place = 0; place < columns_.size(); ++place) {
    const duckdb::column_t id = columns_[place].GetPrimaryIndex();
    if (id == duckdb::COLUMN_IDENTIFIER_EMPTY) empty_place_ = place;
    if (const auto system = plan_.table.system_column(id))
      system_places_.emplace_back(*system, place);
  }
  add_decoding(Part::value);
  const size_t of_values = decodings_.size();
  if (plan_.table.shape().layout.key.definition != nullptr) add_decoding(Part::key);
  if (shared.parquet) {
    const bool counts = plan_.purpose != ScanPlan::Purpose::helper;
    request_.emplace(plan_, *shared.parquet, columns_, types_, filters_, counts && of_values > 0,
                     counts && decodings_.size() > of_values);
  }
  if (plan_.purpose != ScanPlan::Purpose::helper || !plan_.table.shape().is_change_feed) return;
  // The queries that find a feed's rows see each `_key` as the identity of its row.
  for (const auto& [column, place] : system_places_) {
    if (column != SystemColumn::key) continue;
    const Limits& limits = plan_.table.source().streams->options().limits;
    decodings_.push_back(
        {make_key_identities(plan_.table.shape(), max_list_bytes_, limits), {place}});
  }
}

void ThreadScan::add_decoding(Part part) {
  const TableShape& shape = plan_.table.shape();
  ReaderOptions options{.image = plan_.image, .max_list_bytes = max_list_bytes_};
  Decoding decoding;
  for (size_t place = 0; place < columns_.size(); ++place) {
    const duckdb::column_t id = columns_[place].GetPrimaryIndex();
    if (id >= shape.columns.size() || shape.columns[id].part != part) continue;
    const StreamColumn& column = shape.columns[id];
    options.wanted.push_back(to_wanted(column.index, columns_[place], column.type));
    decoding.places.push_back(place);
    has_lists_ |= duckdb::TypeVisitor::Contains(column.type, is_list);
  }
  const Source& source = plan_.table.source();
  // A declared stream refuses values that do not decode, so there are none to count.
  const bool counts_faults =
      plan_.purpose != ScanPlan::Purpose::helper && !source.stream->declaration;
  const bool is_needed = part == Part::value
                             ? counts_faults || wants(SystemColumn::error) || shape.is_change_feed
                             : wants(SystemColumn::error) &&
                                   std::ranges::contains(shape.columns, part, &StreamColumn::part);
  if (options.wanted.empty() && !is_needed) return;
  decoding.reader = make_reader(shape, part, options, source.streams->options().limits);
  decodings_.push_back(std::move(decoding));
}

bool ThreadScan::wants(SystemColumn column) const {
  return std::ranges::contains(system_places_, column, &std::pair<SystemColumn, size_t>::first);
}

void ThreadScan::next_chunk(ClientContext& context, duckdb::DataChunk& chunk) {
  if (given_columns_.empty()) return next_rows(context, chunk);
  next_rows(context, all_columns_);
  chunk.ReferenceColumns(all_columns_, given_columns_);
}

void ThreadScan::next_rows(ClientContext& context, duckdb::DataChunk& rows) {
  while (true) {
    if (context.interrupted) throw duckdb::InterruptException();
    rows.Reset();
    if (!portion_.stored.empty()) {
      if (read_group(context, rows)) return;
    } else if (is_run_open_) {
      is_run_open_ = read_run(context, rows);
      filters_.apply(rows);
      if (rows.size() > 0) return;
    } else if (next_run_ < portion_.runs.size()) {
      open_next_run();
    } else if (auto next = value_or_throw(context, shared_.queue->next())) {
      portion_ = *std::move(next);
      next_run_ = 0;
      if (!may_match(context)) portion_ = {.number = portion_.number};
    } else {
      return;
    }
  }
}

/// False once the row group has no more to give. If it cannot be read, the portion's raw runs are
/// left to be.
bool ThreadScan::read_group(ClientContext& context, duckdb::DataChunk& rows) {
  bool has_rows = false;
  if (group_) {
    has_rows = group_->next(rows);
  } else {
    try {
      group_ = GroupReader::open(context, *request_, portion_);
      has_rows = group_->next(rows);
    } catch (const std::exception& failure) {
      group_.reset();
      note_unreadable(failure);
      portion_.stored.clear();
      return false;
    }
    tally_group();
  }
  count_undecodable(group_->take_undecodable());
  if (has_rows) return true;
  group_.reset();
  portion_.stored.clear();
  portion_.runs.clear();
  return false;
}

bool ThreadScan::may_match(ClientContext& context) const {
  if (!portion_.shared_group || filters_.is_empty()) return true;
  SharedGroup& group = *portion_.shared_group;
  std::call_once(group.searched, [&] {
    try {
      group.matching = GroupReader::find_matching(context, *request_, group.runs);
      if (group.matching->empty()) ++plan_.tally->groups_skipped;
    } catch (const std::exception& failure) {
      note_unreadable(failure);
    }
  });
  return !group.matching || std::ranges::any_of(portion_.runs, [&](const HistoryRun& run) {
    return group.matching->contains(run.partition);
  });
}

/// Whatever the failure, decoding the records either succeeds or fails for a reason of its own.
void ThreadScan::note_unreadable(const std::exception& failure) const {
  log::debug("parquet_not_read", {{"stream", plan_.table.source().stream->name},
                                  {"error", duckdb::ErrorData(failure).RawMessage()}});
  ++plan_.tally->groups_unreadable;
}

void ThreadScan::tally_group() const {
  Tally& tally = *plan_.tally;
  if (group_->is_skipped()) {
    ++tally.groups_skipped;
    return;
  }
  ++tally.groups_read;
  const std::scoped_lock lock(tally.mutex);
  for (const lake::UsableRun& usable : portion_.stored) {
    tally.partitions.insert(usable.run->partition);
    tally.parquet_rows += usable.run->rows;
    tally.records += usable.run->rows;
  }
}

/// False if the run has no more records.
bool ThreadScan::read_run(ClientContext& context, duckdb::DataChunk& rows) {
  for (const auto& [reader, places] : decodings_) {
    std::vector<duckdb::Vector*> vectors;
    vectors.reserve(places.size());
    for (const size_t place : places) vectors.push_back(&rows.data[place]);
    reader->begin(vectors);
  }
  const size_t count = fill(context, rows);
  for (const Decoding& decoding : decodings_) decoding.reader->finish();
  if (empty_place_) rows.data[*empty_place_].Reference(duckdb::Value::BOOLEAN(true));
  rows.SetCardinality(count);
  return count > 0;
}

void ThreadScan::count_undecodable(uint64_t count) {
  if (count == 0 || plan_.purpose == ScanPlan::Purpose::helper) return;
  plan_.statement->note_undecodable(plan_.table.source().stream->name,
                                    shared_.undecodable += count);
}

void ThreadScan::open_next_run() {
  is_run_open_ = true;
  row_.partition = portion_.runs[next_run_].partition;
  streams::Selection selection = next_selection();
  if (plan_.hides_rows() && plan_.visibility->latest) {
    selection.offsets = plan_.visibility->latest->narrow(row_.partition, selection.offsets);
  }
  reader_.open(row_.partition, selection);
  const Inferred& inferred = plan_.table.shape().inferred;
  suspect_ = offsets_in(inferred.suspect, row_.partition);
  uninferred_ = offsets_in(inferred.damaged, row_.partition);
  if (selection.offsets.first < selection.offsets.end) {
    const std::scoped_lock lock(plan_.tally->mutex);
    plan_.tally->partitions.insert(row_.partition);
  }
}

/// Reaching the last records of a batch means stepping over the others. In a search for the latest
/// timestamps, noting theirs on the way usually spares a second visit.
streams::Selection ThreadScan::next_selection() {
  const size_t run = next_run_++;
  streams::Selection selection = still_wanted(plan_, portion_.runs[run].offsets);
  passes_below_ = Offset(0);
  if (!portion_.is_split || !plan_.ranking->is_descending ||
      plan_.ranking->column != SystemColumn::timestamp) {
    return selection;
  }
  if (run == 0) {
    passes_below_ = std::exchange(selection.offsets.first, portion_.runs.back().offsets.first);
    greatest_passed_ = Timestamp::min();
  } else if (greatest_passed_ < selection.timestamps.least) {
    selection.offsets.end = selection.offsets.first;
  }
  return selection;
}

bool ThreadScan::next_batch(ClientContext& context) {
  if (!value_or_throw(context, reader_.next_batch())) return false;
  const streams::StoredBatch& stored = reader_.batch();
  const record::Batch batch(stored.bytes);
  // Its damage has been mended since, but the columns may not fit its records.
  if (uninferred_ != nullptr && uninferred_->overlaps({batch.base_offset(), batch.end_offset()})) {
    throw_error(context, *plan_.table.shape().inferred.damage);
  }
  row_.is_suspect =
      suspect_ != nullptr && suspect_->overlaps({batch.base_offset(), batch.end_offset()});
  row_.time = stored.time;
  row_.arrival = stored.arrival;
  if (wants(SystemColumn::commit_time)) {
    row_.commit_time =
        value_or_throw(context, shared_.commit_times.of(plan_.table.source(), stored));
  }
  ++plan_.tally->batches;
  plan_.tally->records += static_cast<uint64_t>(batch.record_count());
  plan_.tally->bytes += stored.bytes.size();
  return true;
}

size_t ThreadScan::fill(ClientContext& context, duckdb::DataChunk& chunk) {
  const Visibility* const visibility = plan_.visibility.get();
  const record::Record& record = row_.record;
  size_t rows = 0;
  size_t record_bytes = 0;
  size_t list_bytes = 0;
  uint64_t undecodable = 0;
  while (rows < STANDARD_VECTOR_SIZE && record_bytes + list_bytes < max_chunk_bytes) {
    if (!reader_.next_record(row_.record)) {
      if (next_batch(context)) continue;
      break;
    }
    if (record.offset < passes_below_) [[unlikely]] {
      greatest_passed_ = std::max(greatest_passed_, record.timestamp);
      continue;
    }
    if (visibility != nullptr) {
      row_.is_shown = visibility->shows(row_);
      if (!row_.is_shown && plan_.hides_rows()) continue;
    }
    row_.error.reset();
    list_bytes = 0;
    for (const Decoding& decoding : decodings_) {
      decoding.reader->read(row_, rows);
      if (has_lists_) list_bytes += decoding.reader->list_bytes();
    }
    if (row_.error) ++undecodable;
    for (const auto& [column, place] : system_places_) {
      write_system_column(column, row_, chunk.data[place], rows, max_list_bytes_);
    }
    record_bytes += (record.key ? record.key->size() : 0) +
                    (record.value ? record.value->size() : 0) + record.headers.size();
    ++rows;
  }
  count_undecodable(undecodable);
  return rows;
}

}  // namespace weir::sql_streams
