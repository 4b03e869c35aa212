#include "sql_streams/system_columns.hpp"

#include <duckdb/common/types/blob.hpp>
#include <duckdb/common/types/vector.hpp>

#include "schema/json_parser.hpp"
#include "sql_streams/slice_reader.hpp"

namespace weir::sql_streams {
namespace {

using duckdb::FlatVector;
using duckdb::ListVector;
using duckdb::LogicalType;
using duckdb::string_t;
using duckdb::timestamp_t;
using duckdb::Vector;

constexpr auto all_column_names = [] {
  std::array<ByteView, system_column_names.size() + 7> names;
  std::ranges::copy(std::array<ByteView, 7>{"_op", "_position", "_time", "_commit_time", "_arrival",
                                            "_is_live", "_is_shown"},
                    std::ranges::copy(system_column_names, names.begin()).out);
  return names;
}();

template <typename T>
T& slot(Vector& vector, size_t row) {
  return reinterpret_cast<T*>(vector.GetData())[row];
}

string_t view_of(ByteView bytes) { return {bytes.data(), static_cast<uint32_t>(bytes.size())}; }

void write_bytes(const std::optional<ByteView>& bytes, Vector& vector, size_t row) {
  if (bytes) {
    slot<string_t>(vector, row) = duckdb::StringVector::AddStringOrBlob(vector, view_of(*bytes));
  } else {
    FlatVector::SetNull(vector, row, true);
  }
}

void write_operation(Operation op, Vector& vector, size_t row) {
  if (op == Operation::none || op == Operation::tombstone)
    return FlatVector::SetNull(vector, row, true);
  const char letter = std::to_underlying(op);
  slot<string_t>(vector, row) = string_t(&letter, 1);
}

timestamp_t to_sql(Timestamp timestamp) {
  if (timestamp < earliest_finite) return timestamp_t::ninfinity();
  if (timestamp > latest_finite) return timestamp_t::infinity();
  return timestamp_t(timestamp.value * 1000);
}

void write_headers(const record::Record& record, Vector& list, size_t row, size_t max_list_bytes) {
  const size_t first = ListVector::GetListSize(list);
  size_t size = first;
  record::for_each_header(record, [&](const record::Header& header) {
    if (size * 2 * sizeof(string_t) > max_list_bytes) {
      throw duckdb::OutOfMemoryException("a record has too many headers to select; raise --memory");
    }
    ListVector::Reserve(list, size + 1);
    auto& fields = duckdb::StructVector::GetEntries(ListVector::GetEntry(list));
    if (schema::is_utf8(header.key)) {
      write_bytes(header.key, *fields[0], size);
    } else {
      write_bytes(duckdb::Blob::ToString(view_of(header.key)), *fields[0], size);
    }
    write_bytes(header.value, *fields[1], size++);
  });
  ListVector::SetListSize(list, size);
  slot<duckdb::list_entry_t>(list, row) = {first, size - first};
}

}  // namespace

ByteView name_of(SystemColumn column) { return all_column_names[static_cast<size_t>(column)]; }

std::span<const ByteView> reserved_names(bool is_change_feed) {
  return std::span(all_column_names).first(system_column_names.size() + (is_change_feed ? 1 : 0));
}

LogicalType type_of(SystemColumn column) {
  switch (column) {
    case SystemColumn::partition:
      return LogicalType::INTEGER;
    case SystemColumn::offset:
    case SystemColumn::position:
    case SystemColumn::arrival:
      return LogicalType::BIGINT;
    case SystemColumn::time:
    case SystemColumn::commit_time:
      return LogicalType::UBIGINT;
    case SystemColumn::is_live:
    case SystemColumn::is_shown:
      return LogicalType::BOOLEAN;
    case SystemColumn::timestamp:
      return LogicalType::TIMESTAMP_TZ;
    case SystemColumn::key:
    case SystemColumn::value:
      return LogicalType::BLOB;
    case SystemColumn::headers:
      // Not a map, because a header's key may repeat.
      return LogicalType::LIST(
          LogicalType::STRUCT({{"key", LogicalType::VARCHAR}, {"value", LogicalType::BLOB}}));
    case SystemColumn::error:
    case SystemColumn::op:
      return LogicalType::VARCHAR;
  }
  std::unreachable();
}

void write_system_column(SystemColumn column, const SystemRow& from, Vector& vector, size_t row,
                         size_t max_list_bytes) {
  switch (column) {
    case SystemColumn::partition:
      slot<int32_t>(vector, row) = from.partition.value;
      return;
    case SystemColumn::offset:
      if (from.record.offset >= first_staged) FlatVector::SetNull(vector, row, true);
      [[fallthrough]];
    case SystemColumn::position:
      slot<int64_t>(vector, row) = from.record.offset.value;
      return;
    case SystemColumn::timestamp:
      slot<timestamp_t>(vector, row) = to_sql(from.record.timestamp);
      return;
    case SystemColumn::key:
      return write_bytes(from.record.key, vector, row);
    case SystemColumn::value:
      return write_bytes(from.record.value, vector, row);
    case SystemColumn::headers:
      return write_headers(from.record, vector, row, max_list_bytes);
    case SystemColumn::error:
      return write_bytes(from.error, vector, row);
    case SystemColumn::op:
      return write_operation(from.op, vector, row);
    case SystemColumn::time:
      slot<uint64_t>(vector, row) = from.time.value;
      return;
    case SystemColumn::commit_time:
      slot<uint64_t>(vector, row) = from.commit_time.value;
      return;
    case SystemColumn::arrival:
      slot<int64_t>(vector, row) = from.arrival.value;
      return;
    case SystemColumn::is_live:
      slot<bool>(vector, row) = from.is_live();
      return;
    case SystemColumn::is_shown:
      slot<bool>(vector, row) = from.is_shown;
      return;
  }
}

}  // namespace weir::sql_streams
