#pragma once

#include <duckdb/common/column_index.hpp>

#include "lake/lake.hpp"
#include "sql_streams/scan_plan.hpp"

namespace duckdb {
class ParquetFileMetadataCache;
}

namespace weir::sql_streams {

/// What one scan can read from a stream's Parquet files. They are not deleted while it lives.
/// Thread-safe.
class ParquetHistory {
 public:
  /// A file, as long as the scan is busy with it.
  struct OpenFile {
    /// Held while the others are being set.
    std::mutex mutex;
    std::shared_ptr<const lake::CheckedFile> bytes;
    duckdb::shared_ptr<duckdb::ParquetFileMetadataCache> footer;
  };

  /// Whether the table has Parquet that its statement may read. Does not block.
  [[nodiscard]] static bool exists_for(const StreamTable& table);

  /// The plan has its visibility, and outlives this.
  ParquetHistory(const ScanPlan& plan, std::span<const duckdb::ColumnIndex> columns);

  /// The runs whose files have all that the scan wants, by partition and offset. Their offsets are
  /// those that the source holds. The first call blocks.
  [[nodiscard]] std::span<const lake::UsableRun> runs();
  /// The run with this offset or else the partition's next, and all that follow it there.
  [[nodiscard]] std::span<const lake::UsableRun> runs_from(PartitionId partition, Offset offset);

  /// Which of the file's columns has the values of the scan's column at `place`. None if they are
  /// all NULL or do not come from records.
  [[nodiscard]] std::optional<size_t> place_in(const lake::File& file, size_t place) const;
  [[nodiscard]] bool wants_values() const;

  [[nodiscard]] std::shared_ptr<OpenFile> slot_of(const lake::File& file);
  /// Blocks.
  [[nodiscard]] Result<std::shared_ptr<const lake::CheckedFile>> open(const lake::File& file) const;

 private:
  void find_runs();
  [[nodiscard]] bool can_differ() const;
  [[nodiscard]] bool serves(const lake::File& file) const;

  const ScanPlan& plan_;
  std::vector<duckdb::column_t> columns_;
  std::once_flag found_;
  lake::View view_;
  std::vector<lake::UsableRun> runs_;
  std::mutex mutex_;
  std::map<const lake::File*, std::shared_ptr<OpenFile>> open_files_;
};

/// The rows of the row group that holds the run.
[[nodiscard]] uint64_t rows_in_group_of(const lake::UsableRun& usable);

}  // namespace weir::sql_streams
