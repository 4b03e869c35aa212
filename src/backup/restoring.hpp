#pragma once

#include "backup/report.hpp"

namespace weir::backup {

struct RestoreOptions {
  std::string backup;
  std::string data_directory;
  /// A directory or an `s3://` URL. Empty means a folder in the data directory.
  std::string tier2;
  /// Leaves out copies that are missing, and takes damaged ones as they are.
  bool allows_damage = false;
};

struct Restored {
  /// All that was acknowledged before then is there.
  Timestamp time;
  Report report;
};

/// Makes a tier 2 from a backup, for the data directory to adopt. Both must be empty, but for what
/// an interrupted restore has left, on which no server starts. Blocks.
[[nodiscard]] Result<Restored> restore_backup(const RestoreOptions& options,
                                              const Progress& progress);

}  // namespace weir::backup
