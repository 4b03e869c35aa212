#pragma once

#include <map>

#include "streams/streams.hpp"

/// The text file in which a server that has adopted tier 2 says how far it got. Calls block.
namespace weir::streams {

/// Writes it to the data directory, and the same facts to the log.
[[nodiscard]] Status write_adoption_report(Streams& streams);

struct RecoveredPartition {
  std::string stream;
  Offset end;
};
/// Fails unless it is a report of that cluster.
[[nodiscard]] Result<std::map<PartitionKey, RecoveredPartition>> read_adoption_report(
    Disk& disk, const std::string& path, uint64_t cluster_id);

}  // namespace weir::streams
