#include "streams/data_directory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/log.hpp"
#include "shard/object_names.hpp"
#include "tier2/directory_store.hpp"

namespace weir::streams {
namespace {

constexpr DocumentKind claim_kind{"WCLM", 1};
constexpr DocumentKind tenure_kind{"WTNR", 1};
constexpr const char* local_identity_name = "identity";
constexpr const char* tenure_name = "tenure";
constexpr const char* adopting_name = "adopting";
constexpr const char* journal_name = "journal";
/// More than an owner uses up in half a year, at a million journal records a second.
constexpr uint64_t logical_time_per_adoption = uint64_t{1} << 44;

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

template <typename Body>
Result<std::optional<Body>> parse_if_found(const DocumentKind& kind, Result<Bytes> stored,
                                           const std::string& name) {
  if (!stored && stored.error().code == ErrorCode::not_found) return std::nullopt;
  WEIR_TRY(stored);
  return parse_document<Body>(kind, *stored, name);
}

Bytes frame_claim(const Tenure& tenure) {
  return frame_document(claim_kind, encode(tenure.generation, tenure.token));
}

/// A server would change a backup, and would take half of a restored one for the whole.
Status check_is_no_backup(tier2::ObjectStore& store) {
  if (store.size("backup/manifest") || store.size("backup/marker")) {
    return fail(ErrorCode::invalid_argument,
                "{} is a backup; copy it elsewhere with `weir restore`, and start from that",
                store.describe(""));
  }
  auto unfinished = store.size("restore/unfinished");
  if (unfinished) {
    return fail(ErrorCode::invalid_argument,
                "{} holds a restore that has not finished; run `weir restore` again",
                store.describe(""));
  }
  // Any other reason why tier 2 cannot be read comes up again in a moment.
  return {};
}

/// Decides, from what the two hold, whether a data directory goes on with its tier 2, sets it up or
/// adopts it.
class Opening {
 public:
  Opening(Runtime& runtime, Disk& disk, DataDirectory& directory, std::string tier2_path)
      : runtime_(runtime),
        disk_(disk),
        directory_(directory),
        store_(*directory.store),
        tier2_path_(std::move(tier2_path)) {}

  Status run() {
    const std::string local_path = path_of(local_identity_name);
    const std::string tier2_path = store_.describe(tier2_identity_name);
    WEIR_LET(local,
             parse_if_found<Identity>(identity_kind, disk_.read_file(local_path), local_path));
    WEIR_LET(in_tier2,
             parse_if_found<Identity>(identity_kind, store_.get(tier2_identity_name), tier2_path));
    WEIR_LET(names, disk_.list(directory_.path));
    const bool has_journal = std::ranges::contains(names, journal_name);
    if (std::ranges::contains(names, adopting_name))
      return in_tier2 ? adopt(*in_tier2) : mismatch(tier2_path, local_path);
    if (in_tier2 && !local && !has_journal) return adopt(*in_tier2);

    if (has_journal) {
      if (!local) {
        return fail(ErrorCode::damaged, "{} is missing; copy {} there, or restore it from a backup",
                    local_path, tier2_path);
      }
      if (local == in_tier2) return resume(*local);
      return mismatch(tier2_path, local_path);
    }
    if (in_tier2 && in_tier2 != local) return mismatch(tier2_path, local_path);
    WEIR_LET(objects, store_.list(shard::objects_folder));
    if (objects.empty()) return set_up(local);
    if (!in_tier2) return damaged(tier2_path, "it is missing");
    return fail(ErrorCode::damaged,
                "{} is missing; check that it is mounted. To go on without the records that tier 2 "
                "lacks, start with an empty --data-dir",
                directory_.journal_path);
  }

 private:
  [[nodiscard]] std::string path_of(std::string_view name) const {
    return fmt::format("{}/{}", directory_.path, name);
  }

  static Status mismatch(const std::string& in_tier2, const std::string& local) {
    return fail(ErrorCode::invalid_argument,
                "{} does not match {}; give the --tier2 that this data directory was last used "
                "with, and check that it is mounted",
                in_tier2, local);
  }

  /// Writes the local identity, then tier 2's, and last makes the journal folder, so that a set-up
  /// which was cut short can be told from a directory that has lost something.
  Status set_up(const std::optional<Identity>& begun) {
    const Identity identity =
        begun.value_or(Identity{runtime_.random(), static_cast<uint32_t>(runtime_.random())});
    WEIR_TRY(disk_.replace_file(path_of(local_identity_name), identity.framed()));
    Status created = create(tier2_identity_name, identity.framed());
    if (!created && created.error().code == ErrorCode::concurrent_change)
      WEIR_TRY(disk_.remove(path_of(local_identity_name)));
    WEIR_TRY(created);
    WEIR_TRY(disk_.make_directory(directory_.journal_path));
    return resume(identity);
  }

  Status resume(const Identity& identity) {
    const std::string tenure_path = path_of(tenure_name);
    WEIR_LET(tenure,
             parse_if_found<Tenure>(tenure_kind, disk_.read_file(tenure_path), tenure_path));
    if (tenure) {
      const std::string name = shard::claim_name(tenure->generation);
      auto claim = store_.get(name);
      if (!claim && claim.error().code != ErrorCode::not_found) WEIR_TRY(claim);
      if (claim != frame_claim(*tenure)) return mismatch(store_.describe(name), tenure_path);
      directory_.tenure = *tenure;
    }
    directory_.identity = identity;
    WEIR_LET(lock, lock_tier2(directory_.tenure.generation));
    directory_.tier2_lock = lock;
    WEIR_TRY(take_charge());
    // On a full disk this may wait for the next start.
    if (const std::string path = path_of(local_identity_name);
        disk_.read_file(path) != identity.framed()) {
      std::ignore = disk_.replace_file(path, identity.framed());
    }
    return {};
  }

  Status adopt(const Identity& identity) {
    WEIR_LET(last_generation, find_last_generation());
    WEIR_LET(listing, shard::list_manifests(store_));
    // An earlier Weir cannot be fenced, so it must have stopped, and must not start again.
    WEIR_LET(earlier_lock, listing.shard_manifests.empty() ? Pin() : lock_tier2(0));
    if (earlier_lock) WEIR_TRY(store_.put(tier2_identity_name, identity.framed()));

    const Tenure tenure{std::max(listing.latest_claim, last_generation) + 1, runtime_.random()};
    log::warning(
        "adopting tier 2, since the data directory is empty; any server that uses it will stop",
        {{"tier2", store_.describe("")}, {"generation", tenure.generation}});
    WEIR_TRY(begin_empty_journal(identity));
    WEIR_TRY(create(shard::claim_name(tenure.generation), frame_claim(tenure)));
    WEIR_LET(lock, lock_tier2(tenure.generation));
    directory_.tier2_lock = lock;
    directory_.identity = identity;
    directory_.tenure = tenure;
    directory_.is_adopting = true;
    WEIR_TRY(take_charge());

    shard::RestorePoint point = directory_.ownership->latest();
    for (shard::ShardPoint& shard : point.shards) {
      shard.position.next_file.number = point.number_limit;
      shard.position.time = shard.position.time + logical_time_per_adoption;
    }
    return directory_.ownership->publish(point.time, std::move(point.shards));
  }

  /// Comes before the claim, so that no owner is fenced for a manifest that cannot be read.
  Result<uint32_t> find_last_generation() {
    auto point = shard::load_restore_point(store_);
    // The owner replaces its manifests faster than they can be read. Its claim has the answer.
    if (!point && point.error().code == ErrorCode::not_found) return 0;
    WEIR_TRY(point);
    if (!point->shards.empty()) return point->generation;
    WEIR_LET(objects, store_.list(shard::objects_folder));
    if (objects.empty()) return point->generation;
    return damaged(store_.describe(shard::manifests_folder), "it has no manifest");
  }

  Status begin_empty_journal(const Identity& identity) {
    WEIR_TRY(disk_.replace_file(path_of(adopting_name), ByteView()));
    WEIR_TRY(disk_.replace_file(path_of(local_identity_name), identity.framed()));
    WEIR_TRY(disk_.make_directory(directory_.journal_path));
    WEIR_LET(names, disk_.list(directory_.journal_path));
    for (const std::string& name : names)
      WEIR_TRY(disk_.remove(fmt::format("{}/{}", directory_.journal_path, name)));
    return disk_.sync_directory(directory_.journal_path);
  }

  /// Of all who try, one succeeds.
  Status create(const std::string& name, ByteView contents) {
    auto created = store_.put_if(name, contents, std::nullopt);
    if (created || created.error().code != ErrorCode::concurrent_change)
      return created.transform([](const auto&) {});
    return fail(ErrorCode::concurrent_change,
                "another server has taken {} at the same moment; starting this one again would "
                "adopt it and stop the other",
                store_.describe(""));
  }

  Result<Pin> lock_tier2(uint32_t generation) {
    if (tier2_path_.empty()) return Pin();
    const std::string name =
        generation == 0 ? "tier2.lock" : fmt::format("tier2-{}.lock", generation);
    return make_and_lock(disk_, tier2_path_, name, "--tier2");
  }

  Status take_charge() {
    WEIR_LET(point, shard::load_restore_point(store_));
    // A crash may have left a manifest visible but not durable, and recovery is about to remove the
    // journal files that it covers.
    WEIR_TRY(store_.settle(shard::manifest_name(point)));
    directory_.ownership =
        std::make_unique<shard::Ownership>(store_, directory_.tenure.generation, std::move(point));
    return directory_.ownership->confirm();
  }

  Runtime& runtime_;
  Disk& disk_;
  DataDirectory& directory_;
  tier2::ObjectStore& store_;
  /// Empty unless tier 2 is a directory.
  const std::string tier2_path_;
};

}  // namespace

Bytes Identity::framed() const { return frame_document(identity_kind, encode(*this)); }

Result<DataDirectory> DataDirectory::open(Runtime& runtime, Disk& disk, const Options& options) {
  DataDirectory directory{.path = without_final_slashes(options.data_directory),
                          .store = options.remote_tier2};
  directory.journal_path = fmt::format("{}/{}", directory.path, journal_name);
  std::string tier2_path;
  if (!directory.store) {
    tier2_path = options.tier2_directory.empty() ? directory.path + "/tier2"
                                                 : without_final_slashes(options.tier2_directory);
    directory.store = std::make_shared<tier2::DirectoryStore>(disk, tier2_path);
  }
  tier2::DirectoryStore as_store(disk, directory.path);
  WEIR_TRY(check_is_no_backup(as_store));
  WEIR_TRY(check_is_no_backup(*directory.store));

  WEIR_LET(lock, make_and_lock(disk, directory.path, "lock", "--data-dir"));
  directory.lock = lock;
  if (Status made = tier2_path.empty() ? Status() : disk.make_directory(tier2_path); !made) {
    return fail(made.error().code, "{}; make that possible, or choose another --tier2",
                made.error().message);
  }
  WEIR_TRY(Opening(runtime, disk, directory, std::move(tier2_path)).run());
  return directory;
}

Status DataDirectory::end_adoption(Disk& disk, ProducerId first_producer) {
  tenure.first_producer = first_producer;
  WEIR_TRY(disk.replace_file(fmt::format("{}/{}", path, tenure_name),
                             frame_document(tenure_kind, encode(tenure))));
  WEIR_TRY(disk.remove(fmt::format("{}/{}", path, adopting_name)));
  WEIR_TRY(disk.sync_directory(path));
  is_adopting = false;
  return {};
}

}  // namespace weir::streams
