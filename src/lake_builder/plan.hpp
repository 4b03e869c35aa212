#pragma once

#include "lake/table.hpp"
#include "lake_builder/builder.hpp"
#include "sql_streams/history_run.hpp"

/// Decides what to build next. It does no I/O.
namespace weir::lake_builder {

using Span = sql_streams::HistoryRun;

/// One thread's work: the files for some offsets.
struct Task {
  /// Sorted by partition and offset.
  std::vector<Span> spans;
  /// They hold these offsets now.
  std::vector<lake::FileHandle> replaced;
  /// The rows can be copied from those, which is quicker than decoding them.
  bool copies = false;
};

/// One change to a table.
struct Step {
  std::vector<Task> tasks;
  /// These hold only trimmed records, or the stream has no columns any more.
  std::vector<lake::FileHandle> dropped;
  /// The table's, once the tasks are done.
  std::vector<Offset> ends;

  [[nodiscard]] bool is_empty() const { return tasks.empty() && dropped.empty(); }
};

/// A partition at a cut.
struct Target {
  /// Every transaction with records below this had been decided.
  Offset end;
  double bytes_per_offset = 0;
};

struct Goal {
  Depth depth = Depth::exact;
  /// Leaves files with removed records as they are, which `exact` otherwise does not.
  bool spares_revised = false;
  std::vector<Target> targets;
  std::vector<lake::SystemField> system_fields;
  /// Iceberg has the files that were visible by then. Merging one of them with a later one would
  /// hide from its incremental readers which rows are new.
  LogicalTime published;
  size_t file_bytes = 0;
  /// What each row group takes of that, besides its values.
  size_t footer_bytes = 0;
  /// How many tasks can run at once.
  size_t width = 1;
};

/// Whether some of the file's records may have been erased or compacted away.
[[nodiscard]] bool is_revised(const lake::Table& table, const lake::Present& present,
                              const lake::File& file);

// Both are empty once the table meets the goal. They are apart so that a new record which cannot be
// built keeps no file from being repaired.

/// Drops files, and builds again those that are out of date.
[[nodiscard]] Step next_repair(const lake::Table& table, const lake::Present& present,
                               const Goal& goal);
/// Adds new records, or else merges small files.
[[nodiscard]] Step next_growth(const lake::Table& table, const lake::Present& present,
                               const Goal& goal);

}  // namespace weir::lake_builder
