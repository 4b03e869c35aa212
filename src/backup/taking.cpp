#include "backup/taking.hpp"

#include <algorithm>
#include <set>

#include "backup/destination.hpp"
#include "backup/stored_state.hpp"

namespace weir::backup {
namespace {

constexpr size_t fingerprinted_bytes = 16 * kib;

/// What one round of copying tells the next.
struct Suspicions {
  /// The stored names of copies that were in place and are bad.
  std::set<std::string> distrusted;
  /// The objects that are bad or missing, for which the earlier backup's copy is worth a try.
  std::set<std::string> lost;

  [[nodiscard]] size_t count() const { return distrusted.size() + lost.size(); }
};

/// The backup that is being made. An object is copied into it when it is first needed.
class Mirror final : public BackupView {
 public:
  Mirror(Origin& origin, const Place& place, Inventory inventory, Suspicions& suspicions,
         Taken& taken)
      : BackupView(place, {origin.point()}),
        origin_(origin),
        place_(place),
        inventory_(std::move(inventory)),
        suspicions_(suspicions),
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

  /// Decides what the next round tries for each object that has failed its checks.
  void learn_from(const Findings& findings, bool allows_damage) {
    const auto has_failed = [&](const std::string& name) { return findings.has(describe(name)); };
    for (const std::string& name : reused_) {
      if (has_failed(name)) suspicions_.distrusted.insert(copies().at(name).stored_name());
    }
    if (!allows_damage) return;
    for (const auto& [name, copy] : inventory_.earlier) {
      if (copy.is_sound && has_failed(name)) suspicions_.lost.insert(name);
    }
  }

  /// Whether the earlier backup's copy stands in for the server's object.
  [[nodiscard]] bool is_rescued(const std::string& name) const {
    return suspicions_.lost.contains(name) && inventory_.earlier.contains(name) &&
           !suspicions_.distrusted.contains(inventory_.earlier.at(name).stored_name());
  }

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
        stored->second != wanted.bytes || suspicions_.distrusted.contains(stored->first)) {
      return std::nullopt;
    }
    wanted.checksum = Copy::checksum_in(stored->first).value_or(0);
    wanted.is_sound = is_in_force && earlier->second.is_sound;
    return wanted;
  }

  Result<Copy> find_or_copy(const std::string& name) {
    if (is_rescued(name)) {
      reused_.insert(name);
      Copy earlier = inventory_.earlier.at(name);
      // The name may have come to stand for other bytes, so every batch must be checked.
      earlier.is_sound = false;
      return earlier;
    }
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
  Suspicions& suspicions_;
  Taken& taken_;
  std::set<std::string> reused_;
};

/// Copies and checks all that the point leads to, and adds to the suspicions.
Result<Manifest> fill(Origin& origin, const std::string& location, bool allows_damage,
                      Suspicions& suspicions, Taken& taken, const Progress& progress) {
  // A store of its own, which has no file open that has since been replaced.
  WEIR_LET(place, Place::open(location));
  WEIR_LET(inventory, claim_destination(place, origin.point().cluster_id));
  Mirror mirror(origin, place, std::move(inventory), suspicions, taken);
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
  for (const Copy& copy : manifest.copies) {
    if (copy.is_sound && mirror.is_rescued(copy.name)) {
      taken.report.damage.push_back(
          {copy.name, "the server's is damaged or missing, so the earlier copy was kept"});
    }
  }
  std::ranges::sort(taken.report.damage, {}, &Damage::object);
  mirror.learn_from(findings, allows_damage);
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
  Suspicions suspicions;
  // A damaged page hides what is under it, so a round may bring more bad copies to light.
  for (std::optional<size_t> known; known != suspicions.count();) {
    known = suspicions.count();
    WEIR_LET(filled, fill(origin, location, allows_damage, suspicions, taken, progress));
    manifest = std::move(filled);
  }
  if (!taken.report.damage.empty() && !allows_damage) return taken;

  WEIR_TRY(origin.confirm());
  WEIR_TRY(write_manifest(place, manifest));
  taken.is_finished = true;
  // Damage may hide objects from the walk, of which these may be the only copies.
  if (!taken.report.damage.empty()) return taken;
  WEIR_LET(removed, prune_destination(place, manifest));
  taken.removed_objects = removed;
  return taken;
}

}  // namespace weir::backup
