#pragma once

#include <map>
#include <string>
#include <vector>

#include "journal/writer.hpp"
#include "shard/partition_key.hpp"
#include "tier2/object_store.hpp"

namespace weir::shard {

/// Partition states by key. In a change, an empty state means that the partition is gone.
using Images = std::map<PartitionKey, Bytes>;

/// One shard's checkpoints in tier 2: a manifest that names a journal position and a chain of
/// objects, each holding the partitions that changed since the one before. Calls block.
/// Not thread-safe.
class Checkpoints {
 public:
  Checkpoints(tier2::ObjectStore& store, ShardId shard);

  /// The shards that have a manifest.
  [[nodiscard]] static Result<std::vector<ShardId>> list_shards(tier2::ObjectStore& store);

  /// Reads the manifest and the state that it names. False if there is no manifest.
  [[nodiscard]] Result<bool> load();
  [[nodiscard]] const Images& images() const { return images_; }
  /// The journal up to here is in tier 2 and in the checkpoint.
  [[nodiscard]] const journal::Position& position() const { return manifest_.position; }
  [[nodiscard]] std::string describe() const { return store_.describe(manifest_name()); }

  /// Publishes the state at `position`, whose journal files must already be in tier 2.
  /// After a failure, call it again with these changes and any later ones.
  [[nodiscard]] Status commit(const journal::Position& position, const Images& changes);

 private:
  struct Link {
    /// The number of the first journal file after it, which makes its name unique.
    uint32_t number = 0;
    uint64_t bytes = 0;

    void fields(this auto& self, auto& visit) { visit(self.number, self.bytes); }
  };
  struct Manifest {
    journal::Position position;
    std::vector<Link> chain;

    void fields(this auto& self, auto& visit) { visit(self.position, self.chain); }
  };

  [[nodiscard]] std::string manifest_name() const;
  [[nodiscard]] std::string folder() const;
  [[nodiscard]] std::string name_of(const Link& link) const;
  [[nodiscard]] Status read_chain();
  [[nodiscard]] bool is_chain_long() const;
  [[nodiscard]] Status remove_unlinked();

  tier2::ObjectStore& store_;
  const ShardId shard_;
  Manifest manifest_;
  /// Merging from here and not from tier 2 also replaces links that have been damaged meanwhile.
  Images images_;
};

}  // namespace weir::shard
