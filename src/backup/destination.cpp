#include "backup/destination.hpp"

#include <fmt/format.h>

#include "base/disk.hpp"

namespace weir::backup {
namespace {

std::unexpected<Error> holds_stranger(const Place& place, std::string_view name) {
  return fail(ErrorCode::invalid_argument,
              "{} holds {}, which is no part of a backup; choose a place that is empty or that "
              "holds only an earlier backup",
              place.location(), name);
}

Status check_own_names(const Place& place) {
  WEIR_LET(entries, place.entries());
  for (const std::string& entry : entries) {
    if (entry != own_folder && entry != copies_folder) return holds_stranger(place, entry);
  }
  WEIR_LET(names, place.store().list(own_folder));
  for (const std::string& name : names) {
    const std::string object = fmt::format("{}/{}", own_folder, name);
    const std::string_view finished = std::string_view(object).substr(0, object.rfind(".draft"));
    if (finished != marker_name && finished != backup_manifest_name && object != partial_copy_name)
      return holds_stranger(place, object);
  }
  return {};
}

Result<std::map<std::string, uint64_t>> list_copies(const Place& place) {
  WEIR_LET(objects, place.store().list_sizes(copies_folder));
  std::map<std::string, uint64_t> stored;
  for (const auto& [name, bytes] : objects)
    stored[fmt::format("{}/{}", copies_folder, name)] = bytes;
  return stored;
}

/// Nothing for a document that is missing or damaged, since a backup writes it anew.
template <typename T>
Result<std::optional<T>> if_readable(Result<T> read) {
  if (read) return std::move(*read);
  const ErrorCode code = read.error().code;
  if (code == ErrorCode::not_found || code == ErrorCode::damaged) return std::nullopt;
  return std::unexpected(std::move(read).error());
}

}  // namespace

Result<Inventory> claim_destination(const Place& place, uint64_t cluster_id) {
  WEIR_TRY(check_own_names(place));
  WEIR_LET(stored, list_copies(place));
  for (const auto& [name, bytes] : stored) {
    if (!Copy::checksum_in(name)) return holds_stranger(place, name);
  }
  WEIR_LET(marker, if_readable(read_marker(place)));
  WEIR_LET(manifest, if_readable(read_manifest(place)));
  const std::optional<uint64_t> owner = manifest ? manifest->point.cluster_id : marker;
  if (!owner) {
    if (!stored.empty()) return holds_stranger(place, stored.begin()->first);
    for (const char* const name : {marker_name, backup_manifest_name}) {
      if (place.store().size(name)) return holds_stranger(place, name);
    }
  } else if (owner != cluster_id) {
    return fail(ErrorCode::invalid_argument,
                "{} is the backup of another server; choose another place", place.location());
  }
  if (marker != cluster_id) WEIR_TRY(write_marker(place, cluster_id));

  Inventory inventory{std::move(stored)};
  if (!manifest) return inventory;
  for (const Copy& copy : manifest->copies) inventory.earlier[copy.name] = copy;
  return inventory;
}

Result<Pin> lock_destination(const Place& place) {
  if (!place.is_directory()) return nullptr;
  Result<Pin> lock = system_disk().lock(place.store().describe(marker_name));
  if (lock || lock.error().code != ErrorCode::unavailable) return lock;
  return fail(ErrorCode::unavailable, "another backup to {} is under way; wait for it to end",
              place.location());
}

Result<uint64_t> prune_destination(const Place& place, const Manifest& manifest) {
  WEIR_LET(unused, list_copies(place));
  for (const Copy& copy : manifest.copies) unused.erase(copy.stored_name());
  std::erase_if(unused, [](const auto& stored) { return !Copy::checksum_in(stored.first); });
  for (const auto& [name, bytes] : unused) WEIR_TRY(place.store().remove(name));
  WEIR_TRY(place.store().remove(partial_copy_name));
  for (const char* const folder : {copies_folder, own_folder})
    WEIR_TRY(place.store().sweep(folder));
  return unused.size();
}

}  // namespace weir::backup
