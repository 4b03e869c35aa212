#pragma once

#include <memory>
#include <span>

#include "lake/checked_file.hpp"

namespace duckdb {
class ClientContext;
class DataChunk;
}  // namespace duckdb

namespace weir::lake {

/// Writes one Parquet file into memory, on the calling thread. Its calls throw as DuckDB does.
/// Not thread-safe.
class ParquetOutput {
 public:
  /// `expected_bytes` spares the copying of a buffer that grows. Dictionaries make a file smaller
  /// and quicker, but take a negative zero for a positive one.
  ParquetOutput(duckdb::ClientContext& context, std::span<const Field> columns,
                size_t expected_bytes = 0, bool has_dictionaries = true);
  ~ParquetOutput();

  /// Adds rows to the open row group. Each vector has its column's `stored_type`.
  void append(duckdb::DataChunk& rows);
  /// The open row group's rows, and the memory that they take.
  [[nodiscard]] size_t open_rows() const;
  [[nodiscard]] size_t open_bytes() const;
  void end_row_group();
  /// Of the row groups that have ended.
  [[nodiscard]] size_t written_bytes() const;

  /// Ends the last row group, and gives the file.
  [[nodiscard]] Bytes finish();
  [[nodiscard]] std::vector<Statistics> statistics() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::lake
