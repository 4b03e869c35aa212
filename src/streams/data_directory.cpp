#include "streams/data_directory.hpp"

#include <algorithm>
#include <optional>

#include "base/document.hpp"
#include "tier2/directory_store.hpp"

namespace weir::streams {
namespace {

constexpr DocumentKind identity_kind{"WIDN", 1};
constexpr const char* local_identity_name = "identity";
constexpr const char* journal_name = "journal";
constexpr const char* tier2_identity_name = "manifests/identity";

std::string without_final_slashes(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

Result<Pin> make_and_lock(Disk& disk, const std::string& path, std::string_view lock_name,
                          std::string_view flag) {
  auto lock = disk.make_directory(path).and_then(
      [&] { return disk.lock(path + "/" + std::string(lock_name)); });
  if (lock) return lock;
  if (lock.error().code == ErrorCode::unavailable) {
    return fail(ErrorCode::unavailable,
                "{} is locked by another Weir server; stop that server, or choose another {}", path,
                flag);
  }
  return fail(lock.error().code, "{}; make that possible, or choose another {}",
              lock.error().message, flag);
}

Result<std::optional<Identity>> parse_identity(Result<Bytes> stored, const std::string& name) {
  if (!stored && stored.error().code == ErrorCode::not_found) return std::nullopt;
  WEIR_TRY(stored);
  return parse_document<Identity>(identity_kind, *stored, name);
}

/// Set-up writes the local identity, then tier 2's, and last makes the journal folder, so that one
/// which was cut short can be told from a directory that has lost something.
Result<Identity> identify(Runtime& runtime, Disk& disk, const std::string& path,
                          const DataDirectory& directory) {
  tier2::ObjectStore& store = *directory.store;
  const std::string local_path = path + "/" + local_identity_name;
  const std::string tier2_path = store.describe(tier2_identity_name);
  WEIR_LET(local, parse_identity(disk.read_file(local_path), local_path));
  WEIR_LET(in_tier2, parse_identity(store.get(tier2_identity_name), tier2_path));
  WEIR_LET(names, disk.list(path));

  if (std::ranges::contains(names, journal_name)) {
    if (!local) {
      return fail(ErrorCode::damaged, "{} is missing; copy {} there, or restore it from a backup",
                  local_path, tier2_path);
    }
    if (local == in_tier2) return *local;
    return fail(ErrorCode::invalid_argument,
                "{} does not match {}; give the --tier2 that this data directory was last used "
                "with, and check that it is mounted",
                tier2_path, local_path);
  }
  if (in_tier2 && in_tier2 != local) {
    return fail(ErrorCode::invalid_argument,
                "{} belongs to another data directory; start with that --data-dir, or choose an "
                "empty --tier2",
                store.describe(""));
  }
  WEIR_LET(objects, store.list("objects"));
  if (!objects.empty()) return damaged(directory.journal_path, "it is missing");

  const Identity identity =
      local.value_or(Identity{runtime.random(), static_cast<uint32_t>(runtime.random())});
  const Bytes stored = frame_document(identity_kind, encode(identity));
  WEIR_TRY(disk.replace_file(local_path, stored));
  WEIR_TRY(store.put(tier2_identity_name, stored));
  return identity;
}

}  // namespace

Result<DataDirectory> DataDirectory::open(Runtime& runtime, Disk& disk, std::string path,
                                          std::string tier2_path,
                                          std::shared_ptr<tier2::ObjectStore> remote) {
  path = without_final_slashes(std::move(path));
  tier2_path = tier2_path.empty() ? path + "/tier2" : without_final_slashes(std::move(tier2_path));
  WEIR_LET(lock, make_and_lock(disk, path, "lock", "--data-dir"));
  WEIR_LET(tier2_lock, remote ? Pin() : make_and_lock(disk, tier2_path, "tier2.lock", "--tier2"));
  DataDirectory directory{
      .lock = lock,
      .tier2_lock = tier2_lock,
      .journal_path = path + "/" + journal_name,
      .store = remote ? remote : std::make_shared<tier2::DirectoryStore>(disk, tier2_path)};

  WEIR_LET(identity, identify(runtime, disk, path, directory));
  WEIR_TRY(disk.make_directory(directory.journal_path));
  directory.identity = identity;
  return directory;
}

}  // namespace weir::streams
