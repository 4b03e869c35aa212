#include "backup/taking.hpp"

#include <set>

#include "backup/destination.hpp"
#include "backup/stored_state.hpp"

namespace weir::backup {
namespace {

constexpr size_t fingerprinted_bytes = 16 * kib;

/// The backup that is being made. An object is copied into it when it is first needed.
class Mirror final : public BackupView {
 public:
  /// It reuses no copy of the objects that are `distrusted`.
  Mirror(Origin& origin, const Place& place, Inventory inventory,
         const std::set<std::string>& distrusted, Taken& taken)
      : BackupView(place, {origin.point()}),
        origin_(origin),
        place_(place),
        inventory_(std::move(inventory)),
        distrusted_(distrusted),
        taken_(taken) {}

  Result<Bytes> get(const std::string& name) override {
    if (is_copyable(name)) WEIR_TRY(bring(name));
    return BackupView::get(name);
  }

  /// An object that the server lacks stays missing here, for the walk to report.
  Result<Depth> bring(const std::string& name) {
    if (!copies().contains(name)) {
      Result<Copy> copy = find_or_copy(name);
      if (copy) {
        add(std::move(*copy));
      } else if (copy.error().code != ErrorCode::not_found) {
        // Whatever its code, it must not pass for damage, which a backup may be told to allow.
        return fail(ErrorCode::unavailable, "{}", copy.error().message);
      }
    }
    const auto found = copies().find(name);
    return found != copies().end() && found->second.is_sound ? Depth::pages : Depth::batches;
  }

  [[nodiscard]] bool has_reused(const std::string& name) const { return reused_.contains(name); }

 private:
  /// A journal file starts and ends with stamped records. A pack starts, and a checkpoint ends,
  /// with a checksum of all its bytes.
  Result<Copy> identify(const std::string& name) {
    Bytes part(fingerprinted_bytes, '\0');
    WEIR_LET(bytes, origin_.read(name, 0, part));
    const uint64_t start_checksum = crc32c(part, crc32c(encode(bytes)));
    if (bytes > part.size()) WEIR_TRY(origin_.read(name, bytes - part.size(), part));
    return Copy{name, bytes, start_checksum << 32 | crc32c(part)};
  }

  [[nodiscard]] std::optional<Copy> find_stored(Copy wanted) const {
    const auto earlier = inventory_.earlier.find(wanted.name);
    const bool is_in_force =
        earlier != inventory_.earlier.end() && earlier->second.fingerprint == wanted.fingerprint;
    const std::string prefix = is_in_force ? earlier->second.stored_name() : wanted.stored_prefix();
    const auto stored = inventory_.stored.lower_bound(prefix);
    if (stored == inventory_.stored.end() || !stored->first.starts_with(prefix) ||
        stored->second != wanted.bytes || distrusted_.contains(wanted.name)) {
      return std::nullopt;
    }
    wanted.checksum = Copy::checksum_in(stored->first).value_or(0);
    wanted.is_sound = is_in_force && earlier->second.is_sound;
    return wanted;
  }

  Result<Copy> find_or_copy(const std::string& name) {
    WEIR_LET(copy, identify(name));
    if (auto stored = find_stored(copy)) {
      reused_.insert(name);
      return std::move(*stored);
    }
    const Status received = place_.receive(
        copy.bytes,
        [&](uint64_t position, std::span<char> into) {
          return origin_.read(name, position, into).transform([](uint64_t) {});
        },
        partial_copy_name,
        [&](uint32_t checksum) -> Result<std::string> {
          copy.checksum = checksum;
          return copy.stored_name();
        });
    if (!received) return fail(ErrorCode::io, "{}", received.error().message);
    ++taken_.copied_objects;
    taken_.copied_bytes += copy.bytes;
    return std::move(copy);
  }

  Origin& origin_;
  const Place& place_;
  const Inventory inventory_;
  const std::set<std::string>& distrusted_;
  Taken& taken_;
  std::set<std::string> reused_;
};

/// Copies and checks all that the point leads to. A copy that it found in place and that turns out
/// damaged joins `distrusted`.
Result<Manifest> fill(Origin& origin, const std::string& location,
                      std::set<std::string>& distrusted, Taken& taken, const Progress& progress) {
  // A store of its own, which has no file open that has since been replaced.
  WEIR_LET(place, Place::open(location));
  WEIR_LET(inventory, claim_destination(place, origin.point().cluster_id));
  Mirror mirror(origin, place, std::move(inventory), distrusted, taken);
  MemoryBudget memory(offline_memory_bytes);
  Findings findings;
  IndexWalk walk(mirror, memory, findings, std::bind_front(&Mirror::bring, &mirror), progress);
  WEIR_LET(point, shard::load_restore_point(mirror));
  StoredState state(mirror, std::move(point), findings);
  WEIR_TRY(state.walk_with(walk));

  Manifest manifest{origin.point()};
  for (const auto& [name, copy] : mirror.copies()) {
    const bool is_sound = !findings.has(mirror.describe(name));
    manifest.copies.emplace_back(copy).is_sound = is_sound;
    if (!is_sound && mirror.has_reused(name)) distrusted.insert(name);
    ++findings.totals.objects;
    findings.totals.bytes += copy.bytes;
  }
  taken.report = findings.finish(std::bind_front(&StoredState::name_of, &state));
  // It is the server's object that needs repair.
  for (Damage& damage : taken.report.damage) {
    for (const Copy& copy : manifest.copies) {
      if (!copy.is_sound && mirror.describe(copy.name) == damage.object) damage.object = copy.name;
    }
  }
  return manifest;
}

}  // namespace

Result<Taken> take_backup(Origin& origin, const std::string& location, bool allows_damage,
                          const Progress& progress) {
  WEIR_LET(place, Place::open(location));
  WEIR_TRY(claim_destination(place, origin.point().cluster_id));
  Result<Pin> lock = lock_destination(place);
  WEIR_TRY(lock);

  Taken taken;
  Manifest manifest;
  std::set<std::string> distrusted;
  // A damaged page hides what is under it, so a round may bring more bad copies to light.
  for (std::optional<size_t> known; known != distrusted.size();) {
    known = distrusted.size();
    WEIR_LET(filled, fill(origin, location, distrusted, taken, progress));
    manifest = std::move(filled);
  }
  if (!taken.report.damage.empty() && !allows_damage) return taken;

  WEIR_TRY(origin.confirm());
  WEIR_TRY(write_manifest(place, manifest));
  WEIR_LET(removed, prune_destination(place, manifest));
  taken.removed_objects = removed;
  taken.is_finished = true;
  return taken;
}

}  // namespace weir::backup
