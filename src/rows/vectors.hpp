#pragma once

#include <duckdb/common/types/data_chunk.hpp>

#include "base/bytes.hpp"
#include "rows/datum.hpp"

/// Between single values and DuckDB's.
namespace weir::rows {

/// That of its values, with `short_bytes` for bytes of any length.
[[nodiscard]] Datum::Kind kind_of(const duckdb::LogicalType& type);

[[nodiscard]] Datum to_datum(const duckdb::Value& value);
[[nodiscard]] duckdb::Value to_value(const Datum& datum, const duckdb::LogicalType& type);

/// `vector` is flat, or constant with `row` zero.
[[nodiscard]] Datum read(duckdb::Vector& vector, size_t row);
/// `vector` is flat, and gets a copy of any bytes.
void write(const Datum& datum, duckdb::Vector& vector, size_t row);

/// Reads a vector of any layout, which must outlast the reading.
class VectorReader {
 public:
  void open(duckdb::Vector& vector, size_t count);

  [[nodiscard]] bool is_null(size_t row) const {
    return !format_.validity.RowIsValid(format_.sel->get_index(row));
  }
  void read(size_t row, Datum& to) const {
    is_null(row) ? void(to = Datum()) : read_(*this, row, to);
  }
  /// As `rows::append_key`, in rising order.
  void append_key(size_t row, Bytes& to) const;

 private:
  duckdb::Vector* vector_ = nullptr;
  duckdb::UnifiedVectorFormat format_;
  void (*read_)(const VectorReader&, size_t row, Datum& to) = nullptr;
  bool is_bytes_ = false;
};

/// `chunk` has been flattened.
void read_row(duckdb::DataChunk& chunk, size_t row, std::span<Datum> to);
/// `chunk` has room.
void append_row(RowView row, duckdb::DataChunk& chunk);

}  // namespace weir::rows
