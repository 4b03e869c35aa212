#pragma once

#include "sql_streams/chunk_filters.hpp"
#include "sql_streams/portions.hpp"

namespace weir::sql_streams {

/// What a thread's scan asks of each row group. All of it outlives the readers.
struct GroupRequest {
  const ScanPlan& plan;
  ParquetHistory& parquet;
  std::span<const duckdb::ColumnIndex> columns;
  std::span<const duckdb::LogicalType> types;
  ChunkFilters& filters;
  /// Whether values, and keys, that do not decode are counted.
  bool counts_values = false;
  bool counts_keys = false;
};

/// Gives the rows that decoding a portion's records would, from its row group. Its calls block, and
/// throw as DuckDB does. It has fetched and checked all that it needs before it gives a row, so a
/// damaged file never fails it halfway. Not thread-safe.
class GroupReader {
 public:
  [[nodiscard]] static std::unique_ptr<GroupReader> open(duckdb::ClientContext& context,
                                                         const GroupRequest& request,
                                                         const Portion& portion);
  /// The partitions in which these runs of one row group may have a row that passes the filters.
  [[nodiscard]] static std::set<PartitionId> find_matching(duckdb::ClientContext& context,
                                                           const GroupRequest& request,
                                                           std::span<const lake::UsableRun> runs);
  virtual ~GroupReader() = default;

  /// Fills `rows` with some that pass the filters. False, with none, at the end.
  [[nodiscard]] virtual bool next(duckdb::DataChunk& rows) = 0;
  /// The undecodable records since the last call, whether or not they passed the filters.
  [[nodiscard]] virtual uint64_t take_undecodable() = 0;
  /// Statistics have shown that no row passes. Known after the first `next`.
  [[nodiscard]] virtual bool is_skipped() const = 0;
};

}  // namespace weir::sql_streams
