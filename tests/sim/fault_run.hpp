#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weir::sim {

struct FaultReport {
  std::vector<std::string> violations;
  uint64_t power_losses = 0;
  uint64_t faults_during_recovery = 0;
  uint64_t torn_tails = 0;
  uint64_t acknowledged_records = 0;
  uint64_t resent_batches = 0;
  uint64_t refused_records = 0;
};

/// Runs writers, readers and stream creation and deletion on a simulated machine through a few
/// lives, each with its own shard count. A life may meet a full disk or failing syncs, and ends in
/// a power loss, a crash or a clean stop at a random point. Then the history is checked. With
/// every fourth seed tier 2 is remote, behind a small cache and a small backlog.
[[nodiscard]] FaultReport run_with_faults(uint64_t seed, bool disk_ignores_syncs = false);

}  // namespace weir::sim
