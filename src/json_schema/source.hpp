#pragma once

#include <duckdb/common/types/vector.hpp>

#include "json_schema/field.hpp"

namespace weir::json_schema {

/// Where the encoder finds the values of one column or nested field.
struct Source {
  explicit Source(const Field& field);

  /// The vector is flat at every depth.
  void attach(duckdb::Vector& from);

  template <typename T>
  [[nodiscard]] const T& at(size_t row) const {
    return reinterpret_cast<const T*>(data)[row];
  }
  [[nodiscard]] bool is_null(size_t row) const {
    return validity != nullptr && (validity[row / 64] >> row % 64 & 1) == 0;
  }

  duckdb::LogicalTypeId type;
  duckdb::PhysicalType storage;
  bool is_json;
  bool is_required;
  bool omits_null;
  bool lists_entries;
  bool is_counted;
  /// The digits after a decimal's point.
  int scale = 0;
  std::string key;
  /// The key with its quotes and colon, and then `label_padding_bytes`.
  std::string label;
  static constexpr size_t label_padding_bytes = 32;
  std::vector<Source> parts;

  duckdb::Vector* vector = nullptr;
  const void* data = nullptr;
  const uint64_t* validity = nullptr;
};

/// Writes a boolean, number, date, time, interval or UUID, in `max_scalar_bytes` at most, and
/// returns the place after it. Null if it is counted and no count is exact, or is of another type.
char* write_scalar(char* to, const Source& source, size_t row);

}  // namespace weir::json_schema
