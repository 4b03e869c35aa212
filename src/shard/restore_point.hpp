#pragma once

#include <string>
#include <vector>

#include "journal/writer.hpp"
#include "tier2/object_store.hpp"

/// What tier 2 holds for a server that has nothing else, and the manifests that say so.
namespace weir::shard {

constexpr const char* manifests_folder = "manifests";

/// One checkpoint of a chain.
struct Link {
  /// The number of the first journal file after it, which makes its name unique.
  uint32_t number = 0;
  uint64_t bytes = 0;

  void fields(this auto& self, auto& visit) { visit(self.number, self.bytes); }
};

struct ShardPoint {
  /// The journal up to here is in tier 2 and in the checkpoints.
  journal::Position position;
  /// Oldest first. Each holds the partitions that changed since the one before.
  std::vector<Link> chain;

  [[nodiscard]] ShardId shard() const { return position.next_file.shard; }
  void fields(this auto& self, auto& visit) { visit(self.position, self.chain); }
};

/// The state of all shards at one moment: nothing in it depends on a write that it lacks.
struct RestorePoint {
  /// Of the owner that published it. It rises at each adoption.
  uint32_t generation = 0;
  /// Rises with each manifest. Zero if there is none, or only the earlier kind, one for each shard.
  uint64_t sequence = 0;
  /// It holds all that was acknowledged before this. Zero if it was put together from the earlier
  /// kind of manifest, in which case its shards are not of one moment.
  Timestamp time;
  /// No owner up to this one has named a journal file, pack or checkpoint by this number or more.
  uint32_t number_limit = 0;
  /// By id.
  std::vector<ShardPoint> shards;

  void fields(this auto& self, auto& visit) {
    visit(self.generation, self.sequence, self.time, self.number_limit, self.shards);
  }
};

/// Later points have names that sort later.
[[nodiscard]] std::string manifest_name(const RestorePoint& point);
[[nodiscard]] Bytes frame_manifest(const RestorePoint& point);
/// `name` is for error messages.
[[nodiscard]] Result<RestorePoint> parse_manifest(ByteView stored, std::string_view name);
/// Whoever creates this object owns tier 2, until the next generation's exists.
[[nodiscard]] std::string claim_name(uint32_t generation);

/// What is in the manifests' folder. The names are whole, and sorted.
struct ManifestListing {
  std::vector<std::string> manifests;
  /// Of the earlier kind.
  std::vector<std::string> shard_manifests;
  /// Zero if tier 2 has never been adopted.
  uint32_t latest_claim = 0;
};
[[nodiscard]] Result<ManifestListing> list_manifests(tier2::ObjectStore& store);

/// The latest point, which has no shards if there is no manifest. It only reads. Blocks.
[[nodiscard]] Result<RestorePoint> load_restore_point(tier2::ObjectStore& store);

}  // namespace weir::shard
