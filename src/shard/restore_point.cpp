#include "shard/restore_point.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/document.hpp"
#include "shard/object_names.hpp"

namespace weir::shard {
namespace {

constexpr DocumentKind restore_point_kind{"WRPT", 1};
constexpr DocumentKind shard_manifest_kind{"WMAN", 1};
/// A running owner removes each manifest once it has published the next.
constexpr int max_manifest_loads = 8;

std::string shard_manifest_name(size_t shard) {
  return fmt::format("{}/{:04}.manifest", manifests_folder, shard);
}

Result<RestorePoint> load_manifest(tier2::ObjectStore& store, const std::string& name) {
  WEIR_LET(stored, store.get(name));
  WEIR_LET(point, parse_manifest(stored, store.describe(name)));
  if (manifest_name(point) != name)
    return damaged(store.describe(name), "it belongs under another name");
  return std::move(point);
}

Result<RestorePoint> load_shard_manifests(tier2::ObjectStore& store,
                                          const std::vector<std::string>& names) {
  RestorePoint point;
  for (const std::string& name : names) {
    WEIR_LET(stored, store.get(name));
    WEIR_LET(shard, parse_document<ShardPoint>(shard_manifest_kind, stored, store.describe(name)));
    if (name != shard_manifest_name(shard.shard().value))
      return damaged(store.describe(name), "it is another shard's");
    point.number_limit = std::max(point.number_limit, shard.position.next_file.number + 1);
    if (shard.shard().value == point.shards.size()) {
      point.shards.push_back(std::move(shard));
    } else if (!shard.chain.empty()) {
      // New shards were begun side by side, so only those that hold nothing may follow a gap.
      return damaged(store.describe(shard_manifest_name(point.shards.size())), "it is missing");
    }
  }
  WEIR_LET(objects, store.list(objects_folder));
  for (const std::string& name : objects) {
    if (const auto id = parse_object_name(name))
      point.number_limit = std::max(point.number_limit, id->number + 1);
  }
  return point;
}

}  // namespace

std::string manifest_name(const RestorePoint& point) {
  return fmt::format("{}/{:010}-{:012}.manifest", manifests_folder, point.generation,
                     point.sequence);
}

Bytes frame_manifest(const RestorePoint& point) {
  return frame_document(restore_point_kind, encode(point));
}

Result<RestorePoint> parse_manifest(ByteView stored, std::string_view name) {
  WEIR_LET(point, parse_document<RestorePoint>(restore_point_kind, stored, name));
  for (size_t index = 0; index < point.shards.size(); ++index) {
    if (point.shards[index].shard().value != index) return damaged(name, "it skips a shard");
  }
  return std::move(point);
}

std::string claim_name(uint32_t generation) {
  return fmt::format("{}/{:010}.claim", manifests_folder, generation);
}

Result<ManifestListing> list_manifests(tier2::ObjectStore& store) {
  WEIR_LET(names, store.list(manifests_folder));
  ManifestListing listing;
  for (const std::string_view name : names) {
    RestorePoint named;
    const char* const rest = std::from_chars(name.begin(), name.end(), named.generation).ptr;
    if (rest != name.end()) std::from_chars(rest + 1, name.end(), named.sequence);
    std::string whole = fmt::format("{}/{}", manifests_folder, name);
    if (whole == manifest_name(named)) {
      listing.manifests.push_back(std::move(whole));
    } else if (whole == shard_manifest_name(named.generation)) {
      listing.shard_manifests.push_back(std::move(whole));
    } else if (whole == claim_name(named.generation)) {
      listing.latest_claim = named.generation;
    }
  }
  return listing;
}

Result<RestorePoint> load_restore_point(tier2::ObjectStore& store) {
  for (int loads = 1;; ++loads) {
    WEIR_LET(listing, list_manifests(store));
    if (listing.manifests.empty() && listing.shard_manifests.empty()) return RestorePoint();
    auto point = listing.manifests.empty() ? load_shard_manifests(store, listing.shard_manifests)
                                           : load_manifest(store, listing.manifests.back());
    if (point || point.error().code != ErrorCode::not_found || loads == max_manifest_loads)
      return point;
  }
}

}  // namespace weir::shard
