#pragma once

#include "backup/stored_state.hpp"
#include "lake/table.hpp"
#include "streams/data_directory.hpp"

namespace weir::backup {

/// The steps of checking a tier 2, in their order, whether a server is using it or not. Each notes
/// damage and goes on, and fails only if the store or `progress` does. Calls block.
class Verification {
 public:
  Verification(tier2::ObjectStore& store, MemoryBudget& memory, Progress progress)
      : store_(store), memory_(memory), progress_(std::move(progress)) {}

  [[nodiscard]] Findings& findings() { return findings_; }

  /// The documents that say whose tier 2 it is, also in the data directory unless that path is
  /// empty. Yields an identity that could be read.
  [[nodiscard]] Result<std::optional<streams::Identity>> check_identity(
      const std::string& data_directory);
  /// Nothing if there is none that can be read.
  [[nodiscard]] Result<std::optional<shard::RestorePoint>> check_manifest();
  /// Every checkpoint, index page and batch. `objects` is the store that the state was made with.
  [[nodiscard]] Status check_indexes(StoredState& state, tier2::ObjectStore& objects);

  using CheckWhole = std::function<Status(const tier2::Listed&)>;
  /// Every checksum of every raw object, also where no index leads.
  [[nodiscard]] Status check_raw_objects(uint32_t salt);
  /// As above, by other means.
  [[nodiscard]] Status check_objects(std::span<const tier2::Listed> objects,
                                     const CheckWhole& check);

  [[nodiscard]] Status check_parquet(const lake::Table& table);

 private:
  tier2::ObjectStore& store_;
  MemoryBudget& memory_;
  const Progress progress_;
  Findings findings_;
};

}  // namespace weir::backup
