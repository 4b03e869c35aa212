#pragma once

#include <functional>
#include <string>

#include "base/disk.hpp"
#include "record/batch.hpp"

namespace weir::streams {

struct LostBatch {
  std::string_view stream;
  PartitionId partition;
  record::Batch batch;
  /// It is of a transaction whose end is not in the journal.
  bool is_undecided = false;
};

/// Visits, in order within each partition, the batches that a fenced data directory has and that
/// the adoption which `report_path` describes did not find. Aborted ones are left out. It changes
/// no stored data. Blocks.
[[nodiscard]] Status visit_lost_batches(Disk& disk, const std::string& data_directory,
                                        const std::string& report_path,
                                        const std::function<Status(const LostBatch&)>& visit);

}  // namespace weir::streams
