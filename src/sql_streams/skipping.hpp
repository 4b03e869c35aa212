#pragma once

#include "sql_streams/stream_table.hpp"

namespace weir::sql_streams {

/// Records outside these bounds cannot pass a query's filters.
struct ScanBounds {
  PartitionId first_partition{0};
  PartitionId last_partition = PartitionId::max();
  streams::Selection selection;

  [[nodiscard]] bool is_empty() const;
  /// For EXPLAIN. Empty if nothing is skipped.
  [[nodiscard]] std::string describe() const;

  /// To the values of the partition, offset or timestamp from `least` to `greatest`, in SQL's
  /// units.
  void narrow(SystemColumn column, int64_t least, int64_t greatest);
  /// Narrows the bounds by one filter on `scan`, which the query must still apply.
  void narrow(duckdb::ClientContext& context, const StreamTable& table,
              const duckdb::LogicalGet& scan, const duckdb::Expression& filter);
};

}  // namespace weir::sql_streams
