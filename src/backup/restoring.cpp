#include "backup/restoring.hpp"

#include <algorithm>

#include "backup/findings.hpp"
#include "backup/manifest.hpp"
#include "base/disk.hpp"
#include "base/document.hpp"

namespace weir::backup {
namespace {

constexpr const char* restore_folder = "restore";
constexpr const char* restore_scratch_name = "restore/partial";
constexpr DocumentKind unfinished_kind{"WRST", 1};
/// A server that is refused may have made them.
constexpr const char* data_lock_name = "lock";
constexpr const char* tier2_lock_name = "tier2.lock";

/// What is in the place besides the locks and `inner`.
Result<std::vector<std::string>> list_occupants(const Place& place, const Place& inner) {
  WEIR_LET(entries, place.entries());
  std::erase_if(entries, [&](const std::string& entry) {
    return entry == data_lock_name || entry == tier2_lock_name ||
           place.store().describe(entry) == inner.location();
  });
  return std::move(entries);
}

std::unexpected<Error> not_empty(const Place& place, std::string_view entry) {
  return fail(ErrorCode::invalid_argument,
              "{} holds {}; a restore replaces nothing, so choose a place that is empty",
              place.location(), entry);
}

/// Yields the folders that an interrupted restore has left in tier 2.
Result<std::vector<std::string>> check_vacant(const Place& data, const Place& tier2) {
  WEIR_LET(local, list_occupants(data, tier2));
  if (!local.empty()) return not_empty(data, local.front());
  WEIR_LET(entries, list_occupants(tier2, data));
  const auto marker = tier2.store().get(unfinished_restore_name);
  const bool is_unfinished = marker == frame_document(unfinished_kind, {});
  for (const std::string& entry : entries) {
    const bool is_restored = entry == "objects" || entry == "checkpoints" || entry == "manifests";
    if (entry != restore_folder && !(is_unfinished && is_restored)) return not_empty(tier2, entry);
  }
  WEIR_LET(own, tier2.store().list(restore_folder));
  for (const std::string& name : own) {
    if (!is_unfinished && name != "unfinished.draft") return not_empty(tier2, restore_folder);
  }
  std::erase(entries, restore_folder);
  return std::move(entries);
}

Result<Pin> lock_directory(const Place& place, const char* name) {
  if (!place.is_directory()) return nullptr;
  WEIR_TRY(system_disk().make_directory(place.location()));
  return system_disk().lock(place.store().describe(name));
}

Status check_apart(const Place& backup, const Place& data, const Place& tier2) {
  if (!data.is_directory() || data.location() == tier2.location()) {
    return fail(ErrorCode::invalid_argument,
                "--data-dir must be a directory, and not the same as --tier2");
  }
  for (const Place* const target : {&data, &tier2}) {
    if (backup.contains(*target)) {
      return fail(ErrorCode::invalid_argument,
                  "{} is in the backup, which a restore never changes; choose another place",
                  target->location());
    }
  }
  return {};
}

Status restore_copy(const Place& backup, const Copy& copy, const Place& tier2, bool allows_damage,
                    Findings& findings) {
  const std::string stored = copy.stored_name();
  const std::string description = backup.store().describe(stored);
  const auto judge = [&](const Status& checked) {
    if (checked || !is_fault_of_object(checked.error())) return checked;
    if (allows_damage) return findings.note(description, checked);
    return Status(fail(ErrorCode::damaged,
                       "{}; `weir verify` on the backup says what that affects, and "
                       "--allow-damage restores the rest",
                       checked.error().message));
  };
  const Result<uint64_t> bytes = backup.store().size(stored);
  if (!bytes) return judge(std::unexpected(bytes.error()));
  return tier2.receive(
      *bytes, std::bind_front(&tier2::ObjectStore::read, &backup.store(), stored),
      restore_scratch_name, [&](uint32_t checksum) -> Result<std::string> {
        if (checksum != copy.checksum || *bytes != copy.bytes)
          WEIR_TRY(
              judge(fail(ErrorCode::damaged, "{} is damaged: its checksum is wrong", description)));
        return copy.name;
      });
}

Result<Report> restore_copies(const Place& backup, const Manifest& manifest, const Place& tier2,
                              bool allows_damage, const Progress& progress) {
  uint64_t all_bytes = 1;
  for (const Copy& copy : manifest.copies) all_bytes += copy.bytes;
  Findings findings;
  Report& totals = findings.totals;
  for (const Copy& copy : manifest.copies) {
    WEIR_TRY(
        progress(copy.name, static_cast<double>(totals.bytes) / static_cast<double>(all_bytes)));
    WEIR_TRY(restore_copy(backup, copy, tier2, allows_damage, findings));
    if (!copy.is_sound) {
      const std::string description = backup.store().describe(copy.stored_name());
      WEIR_TRY(findings.note(description, damaged(description, "it was so when it was copied")));
    }
    ++totals.objects;
    totals.bytes += copy.bytes;
  }
  return findings.finish(nullptr);
}

}  // namespace

Result<Restored> restore_backup(const RestoreOptions& options, const Progress& progress) {
  WEIR_LET(backup, Place::open(options.backup));
  WEIR_LET(data, Place::open(options.data_directory));
  WEIR_LET(tier2, Place::open(options.tier2.empty() ? data.location() + "/tier2" : options.tier2));
  WEIR_TRY(check_apart(backup, data, tier2));
  WEIR_LET(manifest, read_manifest(backup));

  // Once so that a refusal leaves no lock file, and again for what happened before the locks.
  WEIR_TRY(check_vacant(data, tier2));
  WEIR_LET(data_lock, lock_directory(data, data_lock_name));
  WEIR_LET(tier2_lock, lock_directory(tier2, tier2_lock_name));
  const std::array locks{std::move(data_lock), std::move(tier2_lock)};
  WEIR_LET(leftovers, check_vacant(data, tier2));
  WEIR_TRY(tier2.store().put(unfinished_restore_name, frame_document(unfinished_kind, {})));
  for (const std::string& folder : leftovers) WEIR_TRY(tier2.remove_folder(folder));

  WEIR_LET(report, restore_copies(backup, manifest, tier2, options.allows_damage, progress));
  for (const auto& [name, bytes] : manifest.point.documents)
    WEIR_TRY(tier2.store().put(name, bytes));
  WEIR_TRY(tier2.remove_folder(restore_folder));
  return Restored{manifest.point.time, std::move(report)};
}

}  // namespace weir::backup
