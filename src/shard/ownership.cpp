#include "shard/ownership.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "shard/object_names.hpp"

namespace weir::shard {
namespace {

constexpr uint32_t numbers_per_reservation = 1000;
/// Passes over the manifests that the last run may still have on their way.
constexpr uint64_t sequences_per_start = 1000;

void raise_limit_past(RestorePoint& point, uint32_t number) {
  const uint32_t limit = (number / numbers_per_reservation + 1) * numbers_per_reservation;
  WEIR_ASSERT(limit > number);
  point.number_limit = std::max(point.number_limit, limit);
}

std::string explain_adoption(const tier2::ObjectStore& store) {
  return fmt::format(
      "another server has adopted {}, so this data directory can no longer be used with it. "
      "`weir salvage` prints the records that only this directory has. To take tier 2 back, start "
      "with an empty --data-dir",
      store.describe(""));
}

}  // namespace

Ownership::Ownership(tier2::ObjectStore& store, uint32_t generation, RestorePoint latest)
    : store_(store),
      generation_(generation),
      point_(std::move(latest)),
      confirmed_limit_(point_.sequence == 0 ? 0 : point_.number_limit) {
  point_.generation = generation;
}

void Ownership::when_lost(std::function<void(const Error&)> notify) {
  const std::scoped_lock lock(loss_mutex_);
  notify_ = std::move(notify);
}

Status Ownership::status() const {
  const std::scoped_lock lock(loss_mutex_);
  if (loss_) return std::unexpected(*loss_);
  return {};
}

Status Ownership::check() {
  WEIR_TRY(status());
  auto claim = store_.get(claim_name(generation_ + 1));
  if (claim) return lose(explain_adoption(store_));
  if (claim.error().code != ErrorCode::not_found) WEIR_TRY(claim);
  return {};
}

Status Ownership::confirm() {
  const std::scoped_lock lock(point_mutex_);
  WEIR_TRY(list_as_owner());
  return {};
}

RestorePoint Ownership::latest() const {
  const std::scoped_lock lock(point_mutex_);
  return point_;
}

Status Ownership::publish(Timestamp time, std::vector<ShardPoint> shards) {
  const std::scoped_lock lock(point_mutex_);
  point_.time = time;
  point_.shards = std::move(shards);
  for (const ShardPoint& shard : point_.shards)
    raise_limit_past(point_, shard.position.next_file.number);
  return store_point();
}

Status Ownership::reserve(uint32_t number) {
  if (number < confirmed_limit_) return status();
  const std::scoped_lock lock(point_mutex_);
  WEIR_TRY(list_as_owner());
  raise_limit_past(point_, number);
  return store_point();
}

Status Ownership::store_point() {
  WEIR_TRY(status());
  // A put that has failed may still land at any time, so each attempt has a name of its own.
  point_.sequence += std::exchange(has_stored_, true) ? 1 : sequences_per_start;
  const std::string name = manifest_name(point_);
  WEIR_TRY(store_.put(name, frame_manifest(point_)));
  WEIR_LET(listing, list_as_owner());
  confirmed_limit_ = point_.number_limit;
  for (const auto* names : {&listing.shard_manifests, &listing.manifests}) {
    // What this leaves behind is only litter, and the next manifest tries again.
    for (const std::string& older : *names) {
      if (older != name) std::ignore = store_.remove(older);
    }
  }
  return {};
}

Result<ManifestListing> Ownership::list_as_owner() {
  WEIR_TRY(status());
  WEIR_LET(listing, list_manifests(store_));
  if (listing.latest_claim > generation_) return lose(explain_adoption(store_));
  if (!listing.manifests.empty() && listing.manifests.back() > manifest_name(point_)) {
    return lose(fmt::format(
        "another server has written {}, perhaps from a copy of this data directory. Keep the "
        "directory: its journal may hold records that the other lacks. To take tier 2 back, start "
        "with an empty --data-dir",
        store_.describe(listing.manifests.back())));
  }
  return std::move(listing);
}

std::unexpected<Error> Ownership::lose(std::string message) {
  const std::scoped_lock lock(loss_mutex_);
  if (!loss_) {
    loss_ = Error{ErrorCode::not_owner, std::move(message)};
    if (notify_) notify_(*loss_);
  }
  return std::unexpected(*loss_);
}

Status OwnedStore::put(const std::string& name, ByteView contents) {
  WEIR_TRY(reserve(name));
  return inner().put(name, contents);
}

Status OwnedStore::put_file(const std::string& name, const std::string& path) {
  WEIR_TRY(reserve(name));
  return inner().put_file(name, path);
}

Status OwnedStore::remove(const std::string& name) {
  // Without the number, it could be a later owner's by the time that the removal arrives.
  WEIR_TRY(reserve(name));
  // The caller may have found a later owner's object in a listing, but then the claim is there too.
  WEIR_TRY(ownership_.check());
  return inner().remove(name);
}

Status OwnedStore::sweep(const std::string& folder) {
  WEIR_TRY(ownership_.check());
  return inner().sweep(folder);
}

Status OwnedStore::reserve(std::string_view name) {
  const size_t slash = name.find('/');
  const auto id = name.substr(0, slash) == objects_folder
                      ? parse_object_name(name.substr(slash + 1))
                      : std::nullopt;
  return id ? ownership_.reserve(id->number) : ownership_.status();
}

}  // namespace weir::shard
