#pragma once

#include <duckdb/function/table_function.hpp>

#include "sql_streams/commit_times.hpp"
#include "sql_streams/group_reader.hpp"
#include "sql_streams/parquet_history.hpp"
#include "sql_streams/part_reader.hpp"
#include "sql_streams/slice_queue.hpp"

namespace weir::sql_streams {

/// What the threads of one scan share.
struct SharedScan final : duckdb::GlobalTableFunctionState {
  duckdb::idx_t MaxThreads() const override { return std::max<size_t>(1, queue->width()); }

  /// Null if the scan reads raw batches only.
  std::unique_ptr<ParquetHistory> parquet;
  std::unique_ptr<SliceQueue> queue;
  CommitTimes commit_times;
  std::atomic<uint64_t> undecodable = 0;
};

/// One thread's part in a scan.
class ThreadScan final : public duckdb::LocalTableFunctionState {
 public:
  ThreadScan(duckdb::ClientContext& context, const duckdb::TableFunctionInitInput& input,
             SharedScan& shared);

  /// Fills `chunk` from one portion. An empty chunk means that none is left.
  void next_chunk(duckdb::ClientContext& context, duckdb::DataChunk& chunk);
  [[nodiscard]] size_t portion_number() const { return portion_.number; }

 private:
  /// The columns that come from the values, or from the keys.
  struct Decoding {
    std::unique_ptr<PartReader> reader;
    /// Where in a chunk each goes.
    std::vector<size_t> places;
  };

  void add_decoding(typing::Part part);
  [[nodiscard]] bool wants(SystemColumn column) const;
  void next_rows(duckdb::ClientContext& context, duckdb::DataChunk& rows);
  bool read_group(duckdb::ClientContext& context, duckdb::DataChunk& rows);
  [[nodiscard]] bool may_match(duckdb::ClientContext& context) const;
  void note_unreadable(const std::exception& failure) const;
  void tally_group() const;
  bool read_run(duckdb::ClientContext& context, duckdb::DataChunk& rows);
  void open_next_run();
  void count_undecodable(uint64_t count);
  streams::Selection next_selection();
  bool next_batch(duckdb::ClientContext& context);
  size_t fill(duckdb::ClientContext& context, duckdb::DataChunk& chunk);

  const ScanPlan& plan_;
  SharedScan& shared_;
  const duckdb::vector<duckdb::ColumnIndex> columns_;
  const duckdb::vector<duckdb::LogicalType> types_;
  ChunkFilters filters_;
  /// Unless this is empty, only these columns are given, and the others are just for filters.
  const duckdb::vector<duckdb::idx_t> given_columns_;
  duckdb::DataChunk all_columns_;
  SliceReader reader_;
  const size_t max_list_bytes_;
  std::vector<Decoding> decodings_;
  bool has_lists_ = false;
  std::vector<std::pair<SystemColumn, size_t>> system_places_;
  std::optional<size_t> empty_place_;

  std::optional<GroupRequest> request_;

  Portion portion_;
  std::unique_ptr<GroupReader> group_;
  size_t next_run_ = 0;
  bool is_run_open_ = false;
  /// The run's records below this are only passed over, and this is their greatest timestamp.
  Offset passes_below_;
  Timestamp greatest_passed_;
  const OffsetSet* suspect_ = nullptr;
  const OffsetSet* uninferred_ = nullptr;
  SystemRow row_;
};

}  // namespace weir::sql_streams
