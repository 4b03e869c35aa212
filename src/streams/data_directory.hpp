#pragma once

#include <memory>
#include <string>

#include "base/document.hpp"
#include "shard/ownership.hpp"
#include "streams/streams.hpp"

namespace weir::streams {

/// Version 2 has the same body. It keeps out a Weir that knows nothing of adoption.
constexpr DocumentKind identity_kind{"WIDN", 2};
constexpr const char* tier2_identity_name = "manifests/identity";

/// Chosen at random when tier 2 is set up, and stored there and in each data directory that owns
/// it.
struct Identity {
  uint64_t cluster_id = 0;
  uint32_t journal_salt = 0;

  [[nodiscard]] Bytes framed() const;
  void fields(this auto& self, auto& visit) { visit(self.cluster_id, self.journal_salt); }
  friend bool operator==(const Identity&, const Identity&) = default;
};

/// How a data directory came by its tier 2. All is zero for the one that set it up.
struct Tenure {
  uint32_t generation = 0;
  /// Random. It tells this directory's claim from a rival's.
  uint64_t token = 0;
  /// Lower ids were given out by earlier owners.
  ProducerId first_producer;

  void fields(this auto& self, auto& visit) {
    visit(self.generation, self.token, self.first_producer);
  }
};

/// A data directory that is locked, and owns its tier 2.
struct DataDirectory {
  std::string path;
  std::string journal_path;
  Pin lock;
  /// Keeps a copy of this data directory from using a tier 2 that is a directory.
  Pin tier2_lock;
  std::shared_ptr<tier2::ObjectStore> store;
  Identity identity;
  Tenure tenure;
  std::unique_ptr<shard::Ownership> ownership;
  /// Until `end_adoption`, nobody may be served: the next start would discard the journal and adopt
  /// tier 2 again.
  bool is_adopting = false;

  /// Sets both up if they are new. An empty data directory adopts a tier 2 that is not. Blocks.
  [[nodiscard]] static Result<DataDirectory> open(Runtime& runtime, Disk& disk,
                                                  const Options& options);
  /// Blocks.
  [[nodiscard]] Status end_adoption(Disk& disk, ProducerId first_producer);
};

}  // namespace weir::streams
