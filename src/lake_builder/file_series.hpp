#pragma once

#include <duckdb/common/types/data_chunk.hpp>

#include "lake/parquet_output.hpp"
#include "lake_builder/plan.hpp"
#include "lake_builder/workshop.hpp"

namespace weir::lake_builder {

/// Divides one task's rows into runs, row groups and files, and stores the files. Its calls block,
/// and may throw as DuckDB does. Not thread-safe.
class FileSeries {
 public:
  struct Layout {
    std::span<const lake::Field> columns;
    /// They start with the four that every file has.
    std::vector<lake::SystemField> system_fields;
    bool has_dictionaries = true;
  };

  FileSeries(Workshop& workshop, duckdb::ClientContext& context, StreamId stream,
             std::span<const Span> spans, const Layout& layout);

  /// The most rows that `add` takes at once.
  [[nodiscard]] size_t chunk_rows() const { return breadth_.chunk_rows(workshop_.row_group_bytes); }
  /// Takes the next rows of the spans: the columns and then the system's, in their SQL types.
  /// Does nothing once it `needs_plain_files`.
  [[nodiscard]] Status add(duckdb::DataChunk& rows);
  /// The rows have a negative zero, so the task must be done again without dictionaries.
  [[nodiscard]] bool needs_plain_files() const { return needs_plain_files_; }
  /// The files have their objects, runs and column ids.
  [[nodiscard]] Result<std::vector<std::shared_ptr<lake::File>>> finish();

 private:
  [[nodiscard]] duckdb::Vector& system_column(lake::SystemField field);
  [[nodiscard]] bool is_in_span(size_t row);
  [[nodiscard]] bool has_room_in_group(size_t rows) const;
  void note_runs();
  void extend_run(size_t first_row, size_t end_row);
  void leave_span();
  [[nodiscard]] Status end_row_group();
  [[nodiscard]] Status end_file();

  Workshop& workshop_;
  duckdb::ClientContext& context_;
  const StreamId stream_;
  const size_t column_count_;
  const Breadth breadth_;
  const bool has_dictionaries_;
  std::vector<lake::Field> fields_;
  duckdb::DataChunk stored_;
  bool needs_plain_files_ = false;

  /// Those that may still have rows, and the first offset of theirs that is in no run.
  std::span<const Span> spans_;
  Offset unclaimed_;
  std::optional<lake::ParquetOutput> output_;
  std::vector<lake::Run> runs_;
  uint32_t row_group_ = 0;
  std::vector<std::shared_ptr<lake::File>> files_;
};

}  // namespace weir::lake_builder
