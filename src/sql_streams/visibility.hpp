#pragma once

#include <functional>
#include <map>
#include <memory>

#include "sql_streams/row_set.hpp"
#include "sql_streams/system_columns.hpp"

namespace duckdb {
class ClientContext;
}

namespace weir::sql_streams {

struct ScanPlan;

/// What a change feed's truncations have removed: in a truncation's own partition the records
/// before it, and in the others those that were sent before it.
class Truncations {
 public:
  /// A record's timestamp, and the time of storing, which settles ties.
  using Sent = std::pair<Timestamp, LogicalTime>;

  void add(PartitionId partition, Offset offset, Sent sent);
  [[nodiscard]] bool remove(const SystemRow& row) const;
  [[nodiscard]] bool is_empty() const { return last_.empty(); }

 private:
  std::map<PartitionId, std::pair<Offset, Sent>> last_;
};

/// Which of a stream's records are rows of its table.
struct Visibility {
  /// If set, no others are.
  std::shared_ptr<const RowSet> latest;
  std::shared_ptr<const RowSet> hidden;
  Truncations truncations;

  [[nodiscard]] bool shows(const SystemRow& row) const {
    return (!latest || latest->contains(row.partition, row.record.offset)) &&
           (!hidden || !hidden->contains(row.partition, row.record.offset)) &&
           (truncations.is_empty() || !truncations.remove(row));
  }
};

/// Follows the rules by which one record hides another that need not have its key.
struct HidingWatcher {
  /// The records that may share a dedupe value, by value and then in the order in which they count.
  std::function<void(PartitionId, Offset, Timestamp arrival, bool starts_value)> on_copy;
  /// What a feed's events without a key add and remove, by row and then back in time.
  std::function<void(PartitionId, Offset, bool adds, bool starts_row)> on_keyless;
};

/// Applies compaction, deduplication and the envelope, in that order, for the records within the
/// plan's bounds. It reads what it must beyond them. Null if every record is a row. Blocks.
[[nodiscard]] std::shared_ptr<const Visibility> find_visible(duckdb::ClientContext& context,
                                                             const ScanPlan& plan,
                                                             const HidingWatcher& watcher = {});

}  // namespace weir::sql_streams
