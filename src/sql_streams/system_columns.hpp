#pragma once

#include <array>

#include "record/cursor.hpp"

namespace duckdb {
struct LogicalType;
class Vector;
}  // namespace duckdb

namespace weir::sql_streams {

/// What every record has, whatever its value.
enum class SystemColumn { partition, offset, timestamp, key, value, headers, error };

constexpr std::array<ByteView, 7> system_column_names{
    "_partition", "_offset", "_timestamp", "_key", "_value", "_headers", "_error"};

duckdb::LogicalType type_of(SystemColumn column);

/// Timestamps beyond these are `-infinity` and `infinity` in SQL.
constexpr Timestamp earliest_finite{-9'223'372'022'400'000};
constexpr Timestamp latest_finite{9'223'372'036'854'775};

struct SystemRow {
  PartitionId partition;
  record::Record record;
  std::optional<ByteView> error;
};

/// Throws rather than let the headers of one chunk take more than `max_list_bytes`.
void write_system_column(SystemColumn column, const SystemRow& from, duckdb::Vector& vector,
                         size_t row, size_t max_list_bytes);

}  // namespace weir::sql_streams
