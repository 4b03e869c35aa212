#include "lake_builder/decoded_rows.hpp"

#include <duckdb/common/error_data.hpp>
#include <duckdb/storage/buffer_manager.hpp>

#include "lake/additions.hpp"
#include "sql_streams/part_reader.hpp"
#include "typing/record_decoder.hpp"

namespace weir::lake_builder {
namespace {

using sql_streams::SystemColumn;
using typing::Part;

/// A chunk of large records ends early.
constexpr size_t most_chunk_bytes = 2 * mib;

SystemColumn column_of(lake::SystemField field) {
  constexpr SystemColumn in_order[] = {SystemColumn::partition,   SystemColumn::offset,
                                       SystemColumn::timestamp,   SystemColumn::error,
                                       SystemColumn::key,         SystemColumn::is_live,
                                       SystemColumn::op,          SystemColumn::time,
                                       SystemColumn::commit_time, SystemColumn::arrival};
  return in_order[std::to_underlying(field) - 1];
}

/// Tells whether values were written with schemas that have no field beyond the stream's.
class WriterCheck {
 public:
  explicit WriterCheck(const typing::Layout& layout) : layout_(layout) {}

  /// The record decodes.
  bool passes(const record::Record& record) {
    const schema::Definition* const reader = layout_.value.definition;
    if (reader == nullptr || !record.value) return true;
    // One byte of headers is a count of none.
    const bool has_headers = record.headers.size() > 1;
    const ByteView frame = record.value->substr(0, typing::frame_bytes);
    if (!has_headers && (frame == last_frame_ || !frame.starts_with('\0'))) return true;
    const auto found =
        typing::unframe(*layout_.registry, layout_.tenant, record, Part::value, spliced_);
    if (!found) return false;
    if (!has_headers) last_frame_ = frame;
    const schema::Definition* const writer = found->writer;
    if (writer == nullptr || writer == reader || !met_.insert(writer).second) return true;
    return lake::only_adds_columns(*writer, *reader);
  }

 private:
  const typing::Layout& layout_;
  std::set<const schema::Definition*> met_;
  Bytes last_frame_;
  Bytes spliced_;
};

class RowDecoder {
 public:
  RowDecoder(duckdb::ClientContext& context, const Material& material, size_t chunk_rows)
      : material_(material),
        shape_(material.shape),
        reader_(material.source),
        writers_(shape_.layout),
        chunk_rows_(chunk_rows),
        max_list_bytes_(material.source.streams->memory().query_bytes() / 4 + 8 * mib) {
    duckdb::vector<duckdb::LogicalType> types;
    for (const auto& column : shape_.columns) types.push_back(column.type);
    for (const lake::SystemField field : material.system_fields) {
      types.push_back(type_of(system_columns_.emplace_back(column_of(field))));
    }
    chunk_.Initialize(duckdb::BufferAllocator::Get(context), types, chunk_rows);
    add_part(Part::value);
    add_part(Part::key);
  }

  Status decode(const Span& span, FileSeries& series) {
    reader_.open(span.partition, {.offsets = span.offsets});
    row_.partition = span.partition;
    unread_ = span.offsets.first;
    for (bool has_more = true; has_more && !series.needs_plain_files();) {
      begin_chunk();
      WEIR_LET(is_full, try_to_fill_chunk());
      for (const Decoding& part : parts_) part.reader->finish();
      WEIR_TRY(series.add(chunk_));
      has_more = is_full;
    }
    return {};
  }

  Findings findings;

 private:
  struct Decoding {
    std::unique_ptr<sql_streams::PartReader> reader;
    std::vector<duckdb::Vector*> vectors;
  };

  /// Every file's system columns start with these, in this order.
  enum Place : size_t { partition_place, offset_place, timestamp_place, error_place };

  duckdb::Vector& system_vector(size_t place) { return chunk_.data[shape_.columns.size() + place]; }

  void add_part(Part part) {
    sql_streams::ReaderOptions options{.image = sql_streams::Image::either,
                                       .max_list_bytes = max_list_bytes_};
    Decoding decoding;
    for (size_t place = 0; place < shape_.columns.size(); ++place) {
      if (shape_.columns[place].part != part) continue;
      options.wanted.push_back({shape_.columns[place].index});
      decoding.vectors.push_back(&chunk_.data[place]);
    }
    if (part == Part::key && options.wanted.empty()) return;
    decoding.reader =
        make_reader(shape_, part, options, material_.source.streams->options().limits);
    parts_.push_back(std::move(decoding));
  }

  void begin_chunk() {
    chunk_.Reset();
    for (const Decoding& part : parts_) part.reader->begin(part.vectors);
    system_vector(partition_place).Reference(duckdb::Value::INTEGER(row_.partition.value));
    duckdb::FlatVector::Validity(system_vector(error_place)).SetAllInvalid(chunk_rows_);
  }

  /// Says where it fails.
  Result<bool> try_to_fill_chunk() {
    try {
      const Result<bool> is_full = fill_chunk();
      if (is_full) return *is_full;
      return fail(is_full.error().code, "partition {}, from offset {}: {}", row_.partition.value,
                  unread_.value, is_full.error().message);
    } catch (const duckdb::OutOfMemoryException& thrown) {
      // Further lines advise on settings that only DuckDB has.
      const std::string reason = duckdb::ErrorData(thrown).RawMessage();
      return fail(ErrorCode::limit_exceeded, "partition {}, offset {}: {}", row_.partition.value,
                  row_.record.offset.value, reason.substr(0, reason.find('\n')));
    }
  }

  /// False once the span has no more records.
  Result<bool> fill_chunk() {
    const record::Record& record = row_.record;
    size_t rows = 0;
    size_t record_bytes = 0;
    size_t list_bytes = 0;
    bool has_more = true;
    while (has_more && rows < chunk_rows_ && record_bytes + list_bytes < most_chunk_bytes) {
      if (reader_.next_record(row_.record)) {
        list_bytes = write_row(rows++);
        unread_ = record.offset + 1;
        record_bytes += record.key.value_or("").size() + record.value.value_or("").size();
        continue;
      }
      WEIR_LET(has_batch, reader_.next_batch());
      has_more = has_batch;
      if (has_batch) begin_batch(reader_.batch());
    }
    chunk_.SetCardinality(rows);
    return has_more;
  }

  void begin_batch(const streams::StoredBatch& stored) {
    const record::Batch batch(stored.bytes);
    const auto suspect = shape_.inferred.suspect.find(row_.partition);
    row_.is_suspect = suspect != shape_.inferred.suspect.end() &&
                      suspect->second.overlaps({batch.base_offset(), batch.end_offset()});
    row_.time = row_.commit_time = stored.time;
    row_.arrival = stored.arrival;
    findings.has_transactions |= batch.is_transactional();
  }

  /// Returns what the chunk's lists have taken so far.
  size_t write_row(size_t row) {
    row_.error.reset();
    size_t list_bytes = 0;
    for (const Decoding& part : parts_) {
      part.reader->read(row_, row);
      list_bytes += part.reader->list_bytes();
    }
    if (row_.error) [[unlikely]] {
      duckdb::FlatVector::Validity(system_vector(error_place)).SetValid(row);
      findings.names_unknown_schema |= row_.error->contains("the registry has no schema");
    }
    findings.is_regular = findings.is_regular && !row_.error && writers_.passes(row_.record);
    for (size_t place = offset_place; place < system_columns_.size(); ++place) {
      if (place == error_place && !row_.error) continue;
      write_system_column(system_columns_[place], row_, system_vector(place), row, max_list_bytes_);
    }
    return list_bytes;
  }

  const Material& material_;
  const sql_streams::TableShape& shape_;
  sql_streams::SliceReader reader_;
  WriterCheck writers_;
  const size_t chunk_rows_;
  /// As a query's, so what `SELECT *` can read can be built.
  const size_t max_list_bytes_;
  std::vector<SystemColumn> system_columns_;
  duckdb::DataChunk chunk_;
  std::vector<Decoding> parts_;
  sql_streams::SystemRow row_;
  Offset unread_;
};

}  // namespace

Result<Findings> decode_rows(duckdb::ClientContext& context, const Material& material,
                             std::span<const Span> spans, FileSeries& series) {
  RowDecoder decoder(context, material, series.chunk_rows());
  for (const Span& span : spans) WEIR_TRY(decoder.decode(span, series));
  return decoder.findings;
}

}  // namespace weir::lake_builder
