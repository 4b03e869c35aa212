#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "shard/restore_point.hpp"
#include "tier2/forwarding_store.hpp"

namespace weir::shard {

/// One server's right to change tier 2, which ends when another creates the next claim. No clock
/// is involved: an owner writes a manifest and then looks for that claim, while an adopter writes
/// the claim and then looks for the manifest, so one of them sees the other. A manifest that was
/// followed by no claim is *confirmed*, and every later owner starts from it or a later one.
///
/// Once the right has ended, calls fail as `not_owner`. They block. Thread-safe.
class Ownership {
 public:
  /// `latest` must have been loaded after this generation's claim was made.
  Ownership(tier2::ObjectStore& store, uint32_t generation, RestorePoint latest);

  /// `notify` is called once, by whichever thread first learns that the right has ended.
  void when_lost(std::function<void(const Error&)> notify);
  /// What is known already. It does not block.
  [[nodiscard]] Status status() const;
  /// Looks for the next claim.
  [[nodiscard]] Status check();
  /// Also looks for a manifest from a copy of this data directory.
  [[nodiscard]] Status confirm();

  [[nodiscard]] RestorePoint latest() const;
  /// Stores and confirms a point, all of whose objects must be in tier 2.
  [[nodiscard]] Status publish(Timestamp time, std::vector<ShardPoint> shards);
  /// Makes sure that no later owner names an object by this number or a lower one.
  [[nodiscard]] Status reserve(uint32_t number);

 private:
  [[nodiscard]] Status store_point();
  [[nodiscard]] Result<ManifestListing> list_as_owner();
  [[nodiscard]] std::unexpected<Error> lose(std::string message);

  tier2::ObjectStore& store_;
  const uint32_t generation_;

  /// Is held while a manifest is written.
  mutable std::mutex point_mutex_;
  RestorePoint point_;
  bool has_stored_ = false;
  std::atomic<uint32_t> confirmed_limit_;

  mutable std::mutex loss_mutex_;
  std::optional<Error> loss_;
  std::function<void(const Error&)> notify_;
};

/// Tier 2 as all but the archiver use it. A former owner that has not noticed yet can put only
/// under numbers that it has reserved, or under random names. It can remove only what it knew of
/// before the adoption, so callers must see to it that a confirmed point has no use for that.
class OwnedStore final : public tier2::ForwardingStore {
 public:
  OwnedStore(ObjectStore& store, Ownership& ownership)
      : ForwardingStore(store), ownership_(ownership) {}

  Status put(const std::string& name, ByteView contents) override;
  Status put_file(const std::string& name, const std::string& path) override;
  Status remove(const std::string& name) override;
  Status sweep(const std::string& folder) override;

 private:
  [[nodiscard]] Status reserve(std::string_view name);

  Ownership& ownership_;
};

}  // namespace weir::shard
