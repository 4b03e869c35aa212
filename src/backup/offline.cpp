#include "backup/offline.hpp"

#include <algorithm>

#include "backup/local_journal.hpp"
#include "backup/manifest.hpp"
#include "backup/object_checks.hpp"
#include "backup/verification.hpp"
#include "base/document.hpp"
#include "lake/listing.hpp"

namespace weir::backup {
namespace {

Report finish_with_names(Verification& verification, StoredState& state) {
  return verification.findings().finish(std::bind_front(&StoredState::name_of, &state));
}

/// What another process removes while it is being checked seems to be missing.
std::unexpected<Error> changed_meanwhile(const Place& place, std::string_view advice) {
  return fail(ErrorCode::concurrent_change, "{} changed while it was being checked; {}",
              place.location(), advice);
}

Status check_copy(BackupView& view, const tier2::Listed& object) {
  const std::string description = view.describe(object.name);
  WEIR_LET(bytes, view.size(object.name));
  if (bytes != object.bytes) return damaged(description, "its size is wrong");
  WEIR_LET(checksum, checksum_object(view, object.name, 0, bytes));
  if (checksum == view.copies().at(object.name).checksum) return {};
  return damaged(description, "its checksum is wrong");
}

Result<Report> verify_backup(const Place& place, const Progress& progress) {
  const Result<Manifest> manifest = read_manifest(place);
  BackupView view(place, manifest.value_or(Manifest()));
  MemoryBudget memory(offline_memory_bytes);
  Verification verification(view, memory, progress);
  Findings& findings = verification.findings();
  const auto ignoring_value = [](const auto&) {};
  WEIR_TRY(findings.note(place.store().describe(marker_name),
                         read_marker(place).transform(ignoring_value)));
  WEIR_TRY(findings.note(place.store().describe(backup_manifest_name),
                         manifest.transform(ignoring_value)));
  if (!manifest) return findings.finish(nullptr);

  WEIR_TRY(verification.check_identity(""));
  WEIR_LET(point, verification.check_manifest());
  StoredState state(view, point.value_or(shard::RestorePoint()), findings);
  WEIR_TRY(verification.check_indexes(state, view));
  std::vector<tier2::Listed> copies;
  for (const Copy& copy : manifest->copies) copies.push_back({copy.name, copy.bytes});
  WEIR_TRY(verification.check_objects(copies, std::bind_front(check_copy, std::ref(view))));

  Report report = finish_with_names(verification, state);
  if (report.damage.empty()) return report;
  WEIR_LET(latest, read_manifest(place));
  if (encode(latest) == encode(*manifest)) return report;
  return changed_meanwhile(place, "wait for the backup to end");
}

/// Keeps a server from starting there. A check makes no lock file, and on a disk that cannot be
/// written there is no server to keep away.
Result<std::vector<Pin>> keep_servers_away(const Place& place) {
  std::vector<Pin> locks;
  if (!place.is_directory()) return locks;
  WEIR_LET(entries, place.entries());
  for (const std::string& entry : entries) {
    if (entry != "lock" && !entry.ends_with(".lock")) continue;
    Result<Pin> lock = system_disk().lock(place.store().describe(entry));
    if (!lock && lock.error().code == ErrorCode::unavailable) {
      return fail(ErrorCode::unavailable,
                  "{} is in use; to check a running server, run `weir verify` without a path",
                  place.location());
    }
    locks.push_back(lock.value_or(nullptr));
  }
  return locks;
}

Status check_listed_parquet(Verification& verification, StoredState& state,
                            tier2::ObjectStore& store) {
  // A restored tier 2 has none of the files until its server has built them.
  WEIR_LET(objects, store.list("lake"));
  if (objects.empty()) return {};
  const catalog::StreamHandle log = state.catalog().find(catalog::system_tenant, "lake");
  if (!log) return {};
  lake::Listing listing;
  const Status listed = state.read_log(log->segments.front().shard, log->id,
                                       std::bind_front(&lake::Listing::apply, &listing));
  // The walk has reported damage to the log, and a part of it would name files that are gone.
  if (!listed) return is_fault_of_object(listed.error()) ? Status() : listed;
  for (const auto& [stream, table] : listing.take()) WEIR_TRY(verification.check_parquet(*table));
  return {};
}

/// `data_directory` is empty unless there is one with a journal.
Result<Report> verify_tier2(const Place& place, const std::string& data_directory,
                            const Progress& progress) {
  if (place.store().size(unfinished_restore_name)) {
    return fail(ErrorCode::invalid_argument,
                "the restore to {} has not finished; wait for it, or run it again",
                place.location());
  }
  ReadOnlyStore store(place.store());
  MemoryBudget memory(offline_memory_bytes);
  Verification verification(store, memory, progress);
  WEIR_LET(identity, verification.check_identity(data_directory));
  WEIR_LET(stored, verification.check_manifest());

  shard::RestorePoint point = stored.value_or(shard::RestorePoint());
  std::optional<LocalJournal> journal;
  if (identity && stored && !data_directory.empty()) {
    const std::string path = data_directory + "/journal";
    const Status found = journal.emplace(store, path, identity->journal_salt).follow(point);
    WEIR_TRY(verification.findings().note(path, found));
    if (!found) journal.reset();
  }
  ReadOnlyStore& objects = journal ? *journal : store;
  StoredState state(objects, std::move(point), verification.findings(),
                    journal ? &journal->directory() : nullptr);
  WEIR_TRY(verification.check_indexes(state, objects));
  if (identity) WEIR_TRY(verification.check_raw_objects(identity->journal_salt));
  WEIR_TRY(check_listed_parquet(verification, state, store));

  Report report = finish_with_names(verification, state);
  if (report.damage.empty() || !stored) return report;
  WEIR_LET(latest, shard::load_restore_point(store));
  if (encode(latest) == encode(*stored)) return report;
  return changed_meanwhile(place, "to check a running server, run `weir verify` without a path");
}

Result<Report> verify_directory(const Place& data, std::span<const std::string> entries,
                                const std::string& tier2_location, const Progress& progress) {
  const auto has = [&](std::string_view entry) { return std::ranges::contains(entries, entry); };
  if (tier2_location.empty() && !has("tier2")) {
    return fail(ErrorCode::invalid_argument,
                "{} has no folder tier2; give the --tier2 that its server was started with",
                data.location());
  }
  WEIR_LET(tier2,
           Place::open(tier2_location.empty() ? data.location() + "/tier2" : tier2_location));
  auto locks = tier2.location() == data.location() ? std::vector<Pin>() : keep_servers_away(tier2);
  WEIR_TRY(locks);
  // An adoption that was cut short begins again from tier 2 alone.
  const bool has_served = (has("journal") || has("identity")) && !has("adopting");
  return verify_tier2(tier2, has_served ? data.location() : "", progress);
}

}  // namespace

Result<Report> verify_place(const std::string& location, const std::string& tier2,
                            const Progress& progress) {
  WEIR_LET(place, Place::open(location));
  auto locks = keep_servers_away(place);
  WEIR_TRY(locks);
  WEIR_LET(entries, place.entries());
  const auto has = [&](std::string_view entry) { return std::ranges::contains(entries, entry); };
  if (place.is_directory() && (has("journal") || has("identity") || has("tier2") || has("lock")))
    return verify_directory(place, entries, tier2, progress);
  if (!tier2.empty()) {
    return fail(ErrorCode::invalid_argument, "{} is not a data directory, so it takes no --tier2",
                place.location());
  }
  if (has("manifests") || has("checkpoints") || has("objects") || has("restore"))
    return verify_tier2(place, "", progress);
  if (place.store().size(marker_name) || place.store().size(backup_manifest_name))
    return verify_backup(place, progress);
  return fail(ErrorCode::invalid_argument, "{} is not a backup, a tier 2 or a data directory",
              place.location());
}

}  // namespace weir::backup
