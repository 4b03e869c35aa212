#include "rewriter/reclaimer.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "rewriter/rewrite.hpp"
#include "shard/object_names.hpp"

namespace weir::rewriter {
namespace {

/// A pack has up to a sector of padding, so rewriting to free less than this could go on for ever.
constexpr uint64_t least_dead_bytes = 2 * sector_bytes;

/// Copies the batches and pages that lie in some objects, and changes nothing else.
class Mover final : public Editor {
 public:
  Mover(const Site& site, Census& census, const std::set<journal::FileId>& victims,
        const Surveyed& partition)
      : site_(site), census_(census), victims_(victims), partition_(partition) {}

  Result<bool> touches(const Extent& extent) override {
    if (victims_.contains(extent.location.file)) return true;
    if (!extent.is_page()) return false;
    Usage usage;
    WEIR_TRY(census_.count(extent, partition_.held.first, usage));
    return std::ranges::any_of(usage,
                               [this](const auto& used) { return victims_.contains(used.first); });
  }

  Result<bool> touches_any() {
    for (const Extent& root : partition_.extents) {
      WEIR_LET(is_touched, touches(root));
      if (is_touched) return true;
    }
    return false;
  }

  Result<std::optional<Edited>> edit(const Extent& batch) override {
    WEIR_LET(bytes, site_.sources().load(batch));
    return Edited{batch, std::move(bytes)};
  }

  [[nodiscard]] shard::CompactionState compaction() const override { return partition_.compaction; }

 private:
  const Site& site_;
  Census& census_;
  const std::set<journal::FileId>& victims_;
  const Surveyed& partition_;
};

}  // namespace

Status Reclaimer::run(double max_dead_part) {
  // On a full disk this may fail, and deleting what is already in tier 2 may be the cure.
  const Status sealed = site_.checkpoint();
  WEIR_LET(objects, list());
  // Both copies of what is being moved take space until the round ends. Each round surveys every
  // partition, so the next is made larger by what this one frees.
  uint64_t round_bytes = 4 * site_.journal_file_bytes;
  Status outcome;
  while (true) {
    WEIR_TRY(delete_unused(objects));
    std::ranges::sort(objects, {},
                      [](const Object& object) { return std::pair(object.used_bytes, object.id); });
    std::vector<Object*> chosen;
    Victims victims;
    uint64_t moving_bytes = 0;
    for (Object& object : objects) {
      const uint64_t dead_bytes = object.bytes - std::min(object.bytes, object.used_bytes);
      if (object.has_been_tried || dead_bytes <= least_dead_bytes ||
          static_cast<double>(dead_bytes) <= max_dead_part * static_cast<double>(object.bytes))
        continue;
      moving_bytes += object.used_bytes;
      if (!victims.empty() && moving_bytes > round_bytes) break;
      victims.insert(object.id);
      chosen.push_back(&object);
    }
    if (victims.empty()) return outcome.and_then([&] { return sealed; });

    const Status moved = move_out_of(victims);
    if (!moved && moved.error().code == ErrorCode::disk_full && victims.size() > 1) {
      round_bytes /= 4;
      continue;
    }
    if (!moved && moved.error().code != ErrorCode::damaged) return moved;
    if (!moved) outcome = moved;
    for (Object* object : chosen) {
      object->has_been_tried = true;
      round_bytes += object->bytes - object->used_bytes;
    }
  }
}

auto Reclaimer::list() -> Result<std::vector<Object>> {
  tier2::ObjectStore& store = site_.sources().store;
  WEIR_LET(ids, packs_.list_objects());
  std::vector<Object> objects;
  for (const journal::FileId id : ids) {
    if (!sizes_.contains(id)) {
      WEIR_LET(bytes, store.size(shard::object_name(id)));
      sizes_[id] = bytes;
    }
    objects.push_back({id, sizes_[id]});
  }
  return objects;
}

Status Reclaimer::delete_unused(std::vector<Object>& objects) {
  // The objects were listed first, and an index can come to refer only to newer ones.
  WEIR_LET(usage, census_.take());
  for (Object& object : objects) object.used_bytes = usage[object.id];
  const auto unused =
      std::ranges::partition(objects, [](const Object& object) { return object.used_bytes > 0; });
  if (unused.empty()) return {};

  // An older manifest, or a read that began before the census, may still refer to them.
  WEIR_TRY(site_.checkpoint());
  site_.runtime.await<bool>([&](Callback<bool> done) {
    site_.reader.after_reads([done = std::move(done)]() mutable { done(true); });
  });
  uint64_t freed_bytes = 0;
  for (const Object& object : unused) {
    WEIR_TRY(site_.sources().store.remove(shard::object_name(object.id)));
    census_.forget(object.id);
    sizes_.erase(object.id);
    freed_bytes += object.bytes;
  }
  log::debug("deleted unused objects", {{"count", unused.size()}, {"bytes", freed_bytes}});
  objects.erase(unused.begin(), unused.end());
  return {};
}

Status Reclaimer::move_out_of(const Victims& victims) {
  Status outcome;
  for (ShardId shard; shard.value < site_.shards.size(); shard = shard + 1) {
    Rewrite rewrite{.shard = shard, .make_editor = [&](const Surveyed& partition) {
                      return std::make_unique<Mover>(site_, census_, victims, partition);
                    }};
    WEIR_TRY(site_.survey_all(shard, [&](const std::vector<Surveyed>& partitions) -> Status {
      for (const Surveyed& partition : partitions) {
        WEIR_LET(is_touched, Mover(site_, census_, victims, partition).touches_any());
        if (is_touched) rewrite.keys.push_back(partition.key);
      }
      return {};
    }));
    if (Status moved = rewrite.run(site_, packs_); !moved) {
      if (moved.error().code != ErrorCode::damaged) return moved;
      outcome = std::move(moved);
    }
  }
  return outcome;
}

}  // namespace weir::rewriter
