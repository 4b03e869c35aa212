#pragma once

#include <duckdb/common/types/data_chunk.hpp>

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

/// `chunk` has been flattened.
void read_row(duckdb::DataChunk& chunk, size_t row, std::span<Datum> to);
/// `chunk` has room.
void append_row(RowView row, duckdb::DataChunk& chunk);

}  // namespace weir::rows
