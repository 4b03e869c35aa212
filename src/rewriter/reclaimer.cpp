#include "rewriter/reclaimer.hpp"

#include <algorithm>
#include <bit>

#include "base/log.hpp"
#include "rewriter/rewrite.hpp"
#include "shard/object_names.hpp"

namespace weir::rewriter {
namespace {

/// Moving a page leaves those above it dead, so rewriting to free less could go on for ever.
constexpr uint64_t least_dead_bytes = 2 * sector_bytes;
/// Small packs are merged this many at a time, with others of about their size, so that a byte is
/// moved only a few times on its way into a large one.
constexpr size_t merge_width = 8;

size_t size_class(uint64_t stored_bytes) {
  return std::bit_width(stored_bytes / (4 * kib)) / std::countr_zero(merge_width);
}

/// Copies the batches and pages that lie in some objects, and changes nothing else.
class Mover final : public Editor {
 public:
  Mover(const Site& site, Census& census, const std::set<journal::FileId>& victims,
        const Surveyed& partition, Status& damage)
      : site_(site), census_(census), victims_(victims), partition_(partition), damage_(damage) {}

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
    auto bytes = site_.sources().load(batch);
    if (bytes) return Edited{batch, std::move(*bytes)};
    if (bytes.error().code != ErrorCode::damaged) return std::unexpected(std::move(bytes).error());
    // It stays where it is, and holds up no other batch.
    damage_ = std::unexpected(std::move(bytes).error());
    return Edited{batch};
  }

  [[nodiscard]] shard::CompactionState compaction() const override { return partition_.compaction; }

 private:
  const Site& site_;
  Census& census_;
  const std::set<journal::FileId>& victims_;
  const Surveyed& partition_;
  Status& damage_;
};

}  // namespace

Result<bool> Reclaimer::run(const Goal& goal) {
  // On a full disk this may fail, and deleting what is already in tier 2 may be the cure.
  Status outcome = site_.checkpoint();
  WEIR_LET(objects, list(outcome));
  // Both copies of what is being moved take space until the round ends. Each round surveys every
  // partition, so the next is made larger by what this one frees.
  uint64_t round_bytes = 4 * site_.journal_file_bytes;
  for (bool is_first = true;; is_first = false) {
    WEIR_TRY(delete_unused(objects));
    judge(objects, goal);
    const Reason reason = objects.empty() ? Reason::none : objects.front().reason;
    if (reason == Reason::none ||
        (reason != Reason::dead && !is_first && site_.runtime.now() >= goal.regroups_until)) {
      return outcome.transform([&] { return reason == Reason::none; });
    }

    // Each partition's batches may lie all over the objects, so these must stay cached together.
    size_t count = 0;
    uint64_t moving_bytes = 0;
    uint64_t read_bytes = 0;
    for (; count < objects.size() && objects[count].reason != Reason::none; ++count) {
      moving_bytes += objects[count].used.bytes;
      read_bytes += objects[count].size.stored_bytes;
      if (count > 0 && (moving_bytes > round_bytes || read_bytes > site_.cached_bytes)) break;
    }
    const std::span<Object> chosen(objects.data(), count);
    const Status moved = move_out_of(chosen);
    if (!moved && moved.error().code == ErrorCode::disk_full && count > 1) {
      round_bytes /= 4;
      continue;
    }
    if (!moved && moved.error().code != ErrorCode::damaged) return std::unexpected(moved.error());
    if (!moved) outcome = moved;
    for (Object& object : chosen) {
      object.has_been_tried = true;
      round_bytes +=
          object.size.stored_bytes - std::min(object.size.stored_bytes, object.used.bytes);
    }
  }
}

auto Reclaimer::list(Status& damage) -> Result<std::vector<Object>> {
  WEIR_LET(ids, packs_.list_objects());
  std::vector<Object> objects;
  for (const auto& [id, stored_bytes] : ids) {
    if (!shard::is_compressed(id)) {
      objects.push_back({id, {.bytes = stored_bytes, .stored_bytes = stored_bytes}});
      continue;
    }
    WEIR_TRY(site_.go_on());
    Result<Size> size = sizes_.contains(id) ? sizes_[id] : measure(id);
    if (size) {
      objects.push_back({id, sizes_[id] = *size});
    } else if (size.error().code == ErrorCode::damaged) {
      // Nothing can be moved out of it, but it is deleted once nothing refers to it.
      objects.push_back({.id = id, .size = {.bytes = 1}, .has_been_tried = true});
      damage = std::unexpected(std::move(size).error());
    } else {
      return std::unexpected(std::move(size).error());
    }
  }
  return objects;
}

auto Reclaimer::measure(journal::FileId pack) const -> Result<Size> {
  WEIR_LET(table, site_.sources().objects.table_of(pack));
  return Size{table->batch_bytes() + table->page_bytes(), table->batch_bytes(),
              table->stored_bytes()};
}

void Reclaimer::judge(std::vector<Object>& objects, const Goal& goal) const {
  const auto reason_for = [&](const Object& object) {
    const auto& [id, size, used, reason, has_been_tried] = object;
    if (has_been_tried || used.bytes == 0) return Reason::none;
    const uint64_t dead_bytes = size.bytes - std::min(size.bytes, used.bytes);
    if ((dead_bytes > least_dead_bytes &&
         static_cast<double>(dead_bytes) > goal.max_dead_part * static_cast<double>(size.bytes)) ||
        (goal.spares_no_batch && used.batch_bytes < size.batch_bytes)) {
      return Reason::dead;
    }
    if (!shard::is_compressed(id))
      return goal.regroups && goal.regroups(id) ? Reason::uncompressed : Reason::none;
    const bool is_small =
        size.stored_bytes < packs_.max_bytes() / 4 && size.bytes < site_.journal_file_bytes / 4;
    return is_small ? Reason::small : Reason::none;
  };
  std::map<size_t, size_t> small_counts;
  for (Object& object : objects) {
    object.reason = reason_for(object);
    if (object.reason == Reason::small) ++small_counts[size_class(object.size.stored_bytes)];
  }
  for (Object& object : objects) {
    // Each shard's partitions go into packs of their own.
    if (object.reason == Reason::small &&
        small_counts[size_class(object.size.stored_bytes)] < merge_width * site_.shards.size()) {
      object.reason = Reason::none;
    }
  }
  // The emptiest free most for least. Of the others, neighbours give the longest runs.
  std::ranges::sort(objects, {}, [](const Object& object) {
    return std::tuple(object.reason, object.reason == Reason::dead ? object.used.bytes : 0,
                      object.id);
  });
}

Status Reclaimer::delete_unused(std::vector<Object>& objects) {
  // The objects were listed first, and an index can come to refer only to newer ones.
  WEIR_LET(usage, census_.take());
  Status marked;
  for (Object& object : objects) {
    object.used = usage[object.id];
    if (object.used.bytes == 0 && object.size.bytes > 0 && packs_.is_newest(object.id))
      marked = packs_.mark_number();
  }
  const auto unused = std::ranges::partition(objects, [this](const Object& object) {
    return object.used.bytes > 0 || packs_.is_newest(object.id);
  });
  if (unused.empty()) return marked;

  // An older manifest, or a read that began before the census, may still refer to them.
  WEIR_TRY(site_.checkpoint());
  site_.runtime.await<bool>([&](Callback<bool> done) {
    site_.reader.after_reads([done = std::move(done)]() mutable { done(true); });
  });
  uint64_t freed_bytes = 0;
  for (const Object& object : unused) {
    WEIR_TRY(site_.sources().objects.remove(object.id));
    census_.forget(object.id);
    sizes_.erase(object.id);
    freed_bytes += object.size.stored_bytes;
  }
  log::debug("deleted unused objects", {{"count", unused.size()}, {"bytes", freed_bytes}});
  objects.erase(unused.begin(), unused.end());
  return marked;
}

Status Reclaimer::move_out_of(std::span<const Object> objects) {
  std::set<journal::FileId> victims;
  for (const Object& object : objects) {
    victims.insert(object.id);
    if (object.used.bytes > object.size.bytes / 4) {
      site_.sources().store.prefetch(shard::object_name(object.id), 0, object.size.stored_bytes);
    }
  }
  Status outcome;
  for (ShardId shard; shard.value < site_.shards.size(); shard = shard + 1) {
    Rewrite rewrite{.shard = shard, .make_editor = [&](const Surveyed& partition) {
                      return std::make_unique<Mover>(site_, census_, victims, partition, outcome);
                    }};
    WEIR_TRY(site_.survey_all(shard, [&](const std::vector<Surveyed>& partitions) -> Status {
      for (const Surveyed& partition : partitions) {
        WEIR_LET(is_touched, Mover(site_, census_, victims, partition, outcome).touches_any());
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
