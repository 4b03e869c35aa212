#pragma once

#include <set>

#include "backup/read_only_store.hpp"
#include "journal/directory.hpp"
#include "shard/restore_point.hpp"
#include "tier2/directory_store.hpp"

namespace weir::backup {

/// Shows the journal files of a stopped server as the objects that they will become, beside those
/// of its tier 2. It opens nothing for writing. Calls block.
class LocalJournal final : public ReadOnlyStore {
 public:
  LocalJournal(tier2::ObjectStore& tier2, const std::string& path, uint32_t salt);

  /// Finds the files that come after the point, and adds to it the shards that have only those.
  [[nodiscard]] Status follow(shard::RestorePoint& point);
  [[nodiscard]] journal::Directory& directory() { return directory_; }

  Result<uint64_t> size(const std::string& name) override;
  Status read(const std::string& name, uint64_t position, std::span<char> into) override;
  Result<size_t> read_bulk(const std::string& name, uint64_t position,
                           std::span<char> into) override;
  [[nodiscard]] std::string describe(const std::string& name) const override;

 private:
  /// The store that has the object, and its name there.
  [[nodiscard]] std::pair<tier2::ObjectStore&, std::string> find(const std::string& name) const;

  const std::unique_ptr<Disk> disk_;
  const std::unique_ptr<tier2::DirectoryStore> files_;
  journal::Directory directory_;
  std::set<std::string> local_names_;
};

}  // namespace weir::backup
