#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "sql_streams/row_set.hpp"
#include "streams/streams.hpp"

namespace duckdb {
class ClientContext;
}

namespace weir::sql_streams {

class StreamTable;

/// The records that a DELETE erases: those that match, and those that would take their place in the
/// table. It takes a few bits for each offset near them, and on a stream whose records can hide
/// each other one for each row. Its calls throw as DuckDB does.
class ErasureSet {
 public:
  explicit ErasureSet(duckdb::ClientContext& context);

  /// Notes a record that matches: `as_row`, or else only in its key or its `before`.
  void add(PartitionId partition, Offset offset, bool as_row);
  /// Call once after the last `add`, in the statement that found the records. Blocks.
  void complete(duckdb::ClientContext& context, StreamTable& table);

  /// How many rows the table loses.
  [[nodiscard]] uint64_t row_count() const { return row_count_; }
  /// How many records match but stay, because a row that does not match would go with them.
  [[nodiscard]] uint64_t kept_count() const { return kept_count_; }

  /// Whether any of the records follows this offset.
  [[nodiscard]] bool has_after(PartitionId partition, Offset offset) const;

  /// Gives the records in portions of a bounded size. What a record hides comes no later than that
  /// record, so stopping halfway brings nothing back.
  void for_each_portion(const std::function<void(std::vector<streams::Erasure>)>& take) const;

 private:
  class Closure;

  std::shared_ptr<RowSet> rows_;
  std::shared_ptr<RowSet> matches_;
  std::shared_ptr<RowSet> erased_;
  /// If set, the table's rows, which hide records in other partitions or at later offsets.
  std::shared_ptr<RowSet> last_;
  uint64_t row_count_ = 0;
  uint64_t kept_count_ = 0;
};

}  // namespace weir::sql_streams
