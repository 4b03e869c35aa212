#pragma once

#include <memory>
#include <string>

#include "base/disk.hpp"
#include "base/runtime.hpp"
#include "tier2/object_store.hpp"

namespace weir::streams {

/// Chosen at random when a data directory is made, and stored in it and in its tier 2.
struct Identity {
  uint64_t cluster_id = 0;
  uint32_t journal_salt = 0;

  void fields(this auto& self, auto& visit) { visit(self.cluster_id, self.journal_salt); }
  friend bool operator==(const Identity&, const Identity&) = default;
};

/// A data directory that is locked, and known to belong with its tier 2.
struct DataDirectory {
  Pin lock;
  Pin tier2_lock;
  Identity identity;
  std::string journal_path;
  std::shared_ptr<tier2::ObjectStore> store;

  /// Sets both directories up if they are new. An empty `tier2_path` means the default. Blocks.
  [[nodiscard]] static Result<DataDirectory> open(Runtime& runtime, Disk& disk, std::string path,
                                                  std::string tier2_path,
                                                  std::shared_ptr<tier2::ObjectStore> remote);
};

}  // namespace weir::streams
