#pragma once

#include <duckdb/common/types/data_chunk.hpp>
#include <duckdb/common/types/value.hpp>
#include <string_view>
#include <vector>

#include "sql/values.hpp"

/// Between DuckDB's types and values and those that clients see. Failures are raised.
namespace weir::sql {

[[nodiscard]] Type client_type(const duckdb::LogicalType& type);

[[nodiscard]] duckdb::Value to_value(duckdb::ClientContext& context, Type type,
                                     const Argument& argument);

/// A value to bind in place of a parameter whose own is not known yet.
[[nodiscard]] duckdb::Value sample_value(Type type);

/// Presents one column of a chunk in a client type's representation.
class ColumnConverter {
 public:
  /// The outcome is valid until the next call, and while `source` is.
  ColumnValues convert(duckdb::ClientContext& context, duckdb::Vector& source, size_t count,
                       Type type, bool is_utc);

 private:
  duckdb::unique_ptr<duckdb::Vector> cast_;
  duckdb::unique_ptr<duckdb::Vector> local_times_;
  std::vector<std::string_view> texts_;
  std::vector<Number> numbers_;
  std::vector<ZonedTime> times_;
  std::vector<Uuid> uuids_;
};

}  // namespace weir::sql
