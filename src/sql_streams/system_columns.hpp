#pragma once

#include <array>
#include <span>

#include "record/cursor.hpp"

namespace duckdb {
struct LogicalType;
class Vector;
}  // namespace duckdb

namespace weir::sql_streams {

enum class SystemColumn {
  // What every record has, whatever its value.
  partition,
  offset,
  timestamp,
  key,
  value,
  headers,
  error,
  // What a change event does.
  op,
  // For the queries that find the rows to show: see `SystemRow`.
  position,
  time,
  commit_time,
  arrival,
  is_live,
  // Whether the stream's table has the record as a row.
  is_shown,
};

constexpr std::array<ByteView, 7> system_column_names{
    "_partition", "_offset", "_timestamp", "_key", "_value", "_headers", "_error"};

[[nodiscard]] ByteView name_of(SystemColumn column);
/// The names that a stream's own columns cannot have.
[[nodiscard]] std::span<const ByteView> reserved_names(bool is_change_feed);
duckdb::LogicalType type_of(SystemColumn column);

/// Timestamps beyond these are `-infinity` and `infinity` in SQL.
constexpr Timestamp earliest_finite{-9'223'372'022'400'000};
constexpr Timestamp latest_finite{9'223'372'036'854'775};

/// What a change event does, by its letter.
enum class Operation : char {
  none = 0,
  tombstone = 1,
  create = 'c',
  read = 'r',
  update = 'u',
  remove = 'd',
  truncate = 't',
};

struct SystemRow {
  PartitionId partition;
  /// Its offset is its position, which a staged record has too.
  record::Record record;
  std::optional<ByteView> error;
  Operation op = Operation::none;
  /// When its batch was stored, and when that became visible.
  LogicalTime time;
  LogicalTime commit_time;
  Timestamp arrival;
  /// False if inference has found that its value decodes.
  bool is_suspect = false;
  bool is_shown = true;

  /// False if it deletes.
  [[nodiscard]] bool is_live() const {
    return record.value && op != Operation::remove && op != Operation::truncate &&
           op != Operation::tombstone;
  }
};

/// Throws rather than let the headers of one chunk take more than `max_list_bytes`.
void write_system_column(SystemColumn column, const SystemRow& from, duckdb::Vector& vector,
                         size_t row, size_t max_list_bytes);

}  // namespace weir::sql_streams
