#pragma once

#include <duckdb/common/types/data_chunk.hpp>

#include "dialect/conversion.hpp"
#include "rows/datum.hpp"
#include "rows/type.hpp"
#include "sql/engine.hpp"

namespace weir::sql {

/// The rows that the row executor has given a statement, kept for its client. It serves one run
/// after another. Failures are raised.
class KeptRows {
 public:
  explicit KeptRows(Engine& engine) : engine_(engine) {}

  /// Forgets all rows. Those that follow have these columns.
  void start(std::span<const rows::Field> fields);
  void add(rows::RowView row);
  [[nodiscard]] size_t count() const { return count_; }
  /// Whether it holds so little that it may be kept idle.
  [[nodiscard]] bool is_small() const { return memory_.empty(); }

  /// The next rows, converted to `columns` and valid until the next call. Null after the last.
  [[nodiscard]] const Rows* fetch(duckdb::ClientContext& context, std::span<const Column> columns,
                                  size_t max_rows, bool is_utc);

 private:
  Engine& engine_;
  duckdb::vector<duckdb::LogicalType> types_;
  rows::Row values_;
  size_t count_ = 0;
  size_t given_ = 0;
  size_t unheld_bytes_ = 0;
  std::vector<Holding> memory_;

  duckdb::DataChunk chunk_;
  size_t chunk_capacity_ = 0;
  std::vector<ColumnConverter> converters_;
  Rows rows_;
};

}  // namespace weir::sql
