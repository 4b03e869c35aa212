#pragma once

#include "backup/manifest.hpp"

namespace weir::backup {

/// What earlier runs have left where a backup is to go.
struct Inventory {
  /// The size of each copy, by its stored name. Some may be of runs that never finished.
  std::map<std::string, uint64_t> stored;
  /// Those that the backup in force names, by their names in tier 2.
  std::map<std::string, Copy> earlier;
};

/// Marks the place as this cluster's backup, unless it holds anything else, which is refused with
/// nothing changed. Blocks.
[[nodiscard]] Result<Inventory> claim_destination(const Place& place, uint64_t cluster_id);

/// Keeps other backups out of a directory that has been claimed, also one whose hold has lapsed.
[[nodiscard]] Result<Pin> lock_destination(const Place& place);

/// Removes all that the manifest does not name, and yields how many copies that was. Blocks.
[[nodiscard]] Result<uint64_t> prune_destination(const Place& place, const Manifest& manifest);

}  // namespace weir::backup
