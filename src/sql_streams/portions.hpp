#pragma once

#include "lake/table.hpp"
#include "sql_streams/scan_plan.hpp"

namespace weir::sql_streams {

class ParquetHistory;
struct SharedGroup;

/// A thread's next piece of work.
struct Portion {
  /// To be read in this order, with a chunk ending after each.
  std::vector<HistoryRun> runs;
  /// Unless this is empty, one row group has the same records, and these are its runs. They are
  /// in the file's order, with the offsets of `runs`.
  std::vector<lake::UsableRun> stored;
  /// Set if the scan comes to the row group of these records many times, even if `stored` is empty.
  std::shared_ptr<SharedGroup> shared_group;
  /// `runs` are the two parts of one slice, and the first has its best rows.
  bool is_split = false;
  /// Rises from one portion to the next.
  size_t number = 0;
};

/// A row group that has many partitions, in a scan that keeps their order. One pass over it finds
/// those that have any row for the scan's filters, which spares reading it again for the others.
struct SharedGroup {
  /// Those of all its portions. Every record in them decodes, so none needs counting.
  std::vector<lake::UsableRun> runs;
  std::once_flag searched;
  /// Unset if the search failed.
  std::optional<std::set<PartitionId>> matching;
};

[[nodiscard]] inline streams::OffsetRange common_part(streams::OffsetRange left,
                                                      streams::OffsetRange right) {
  return {std::max(left.first, right.first), std::min(left.end, right.end)};
}

/// Whether the portion's row group is quicker to read than its records are.
[[nodiscard]] bool is_worth_a_row_group(const Portion& portion, const ParquetHistory& parquet);

/// Divides the stored records within the plan's bounds, or its chosen runs, so that each is in
/// exactly one portion: a row group's where `parquet` has it, which may be null. Blocks.
[[nodiscard]] Result<std::vector<Portion>> divide_history(const ScanPlan& plan,
                                                          ParquetHistory* parquet);

}  // namespace weir::sql_streams
