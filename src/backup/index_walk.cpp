#include "backup/index_walk.hpp"

#include <fmt/format.h>

#include <ranges>

#include "base/document.hpp"
#include "shard/object_names.hpp"

namespace weir::backup {
namespace {

constexpr uint64_t visits_per_progress = 16;

/// Half of the walk's share. `shard::Objects` takes the other.
size_t pending_bytes(const MemoryBudget& memory) {
  return std::min(memory.capacity_bytes() / 32, 64 * mib);
}

}  // namespace

IndexWalk::IndexWalk(tier2::ObjectStore& store, MemoryBudget& memory, Findings& findings,
                     Prepare prepare, Progress progress)
    : store_(store),
      contents_(store_, memory),
      findings_(findings),
      prepare_(std::move(prepare)),
      progress_(std::move(progress)),
      max_pending_(pending_bytes(memory) / sizeof(Pending)),
      memory_(memory.overdraw(pending_bytes(memory) +
                              WindowedStore::window_count * WindowedStore::wide_bytes)) {}

Status IndexWalk::add(const shard::PartitionKey& key, Offset start,
                      std::span<const shard::Extent> roots) {
  for (const shard::Extent& root : roots) {
    if (root.offsets.end <= start) continue;
    pending_.push({root, key, start});
    added_bytes_ += root.bytes;
  }
  return pending_.size() < max_pending_ / 2 ? Status() : drain();
}

Status IndexWalk::drain() {
  while (!pending_.empty()) {
    const Pending next = pending_.top();
    pending_.pop();
    WEIR_TRY(visit(next));
    if (!pending_.empty()) continue;
    for (const Pending& later : std::exchange(for_next_sweep_, {})) pending_.push(later);
  }
  return {};
}

Status IndexWalk::visit(const Pending& pending) {
  const shard::Extent& extent = pending.extent;
  WEIR_LET(object, open(extent.location.file));
  if (visits_++ % visits_per_progress == 0) {
    WEIR_TRY(progress_(object->name,
                       static_cast<double>(walked_bytes_) / static_cast<double>(added_bytes_ + 1)));
  }
  const auto children = check(extent, *object);
  if (!children || !extent.is_page()) walked_bytes_ += extent.bytes;
  if (!children) {
    const std::string description = store_.describe(object->name);
    WEIR_TRY(findings_.note(description, std::unexpected(children.error())));
    findings_.add_loss(description, pending.key,
                       {std::max(extent.offsets.first, pending.start), extent.offsets.end});
    return {};
  }
  for (const shard::Extent& child : *children | std::views::reverse)
    WEIR_TRY(follow(pending, child));
  return {};
}

Status IndexWalk::follow(const Pending& page, const shard::Extent& child) {
  const Pending next{child, page.key, page.start};
  if (child.offsets.end <= page.start) {
    walked_bytes_ += child.bytes;
  } else if (is_full() || (!child.is_page() && is_only_paged(child.location.file))) {
    return visit(next);
  } else if (next < page) {
    pending_.push(next);
  } else {
    for_next_sweep_.push_back(next);
  }
  return {};
}

bool IndexWalk::is_only_paged(journal::FileId file) const {
  const auto found = objects_.find(file);
  return found != objects_.end() && found->second.depth == Depth::pages;
}

auto IndexWalk::open(journal::FileId file) -> Result<const Object*> {
  if (const auto found = objects_.find(file); found != objects_.end()) return &found->second;
  const std::string name = shard::object_name(file);
  WEIR_LET(depth, prepare_(name));
  Status opened = store_.size(name).transform([](uint64_t) {});
  if (opened && shard::is_compressed(file)) {
    store_.set_window_bytes(WindowedStore::narrow_bytes);
    opened = contents_.table_of(file).transform([](const auto&) {});
  }
  return &(objects_[file] = {name, depth, std::move(opened)});
}

Result<std::vector<shard::Extent>> IndexWalk::check(const shard::Extent& extent,
                                                    const Object& object) {
  if (!object.opened) return std::unexpected(object.opened.error());
  if (!extent.is_page() && object.depth == Depth::pages) return {};
  const journal::Location& location = extent.location;
  // Pages alone are far apart, and so is what is visited out of turn.
  const bool is_sweeping =
      object.depth == Depth::batches && (shard::is_compressed(location.file) || !is_full());
  store_.set_window_bytes(is_sweeping ? WindowedStore::wide_bytes : WindowedStore::narrow_bytes);
  if (bytes_.size() < location.length) bytes_.resize(location.length);
  // Going by the name spares making it anew for each of millions of small batches.
  WEIR_TRY(shard::is_compressed(location.file)
               ? contents_.read(location, bytes_.data())
               : store_.read(object.name, location.position, {bytes_.data(), location.length}));
  const ByteView bytes(bytes_.data(), location.length);

  ++(extent.is_page() ? findings_.totals.pages : findings_.totals.batches);
  if (!shard::is_intact(extent, bytes)) {
    return damaged(
        store_.describe(object.name),
        fmt::format("{} fails its checksum", extent.is_page() ? "an index page" : "a batch"));
  }
  if (!extent.is_page()) return {};
  if (auto children = shard::decode_extents(bytes)) return std::move(*children);
  return damaged(store_.describe(object.name), "an index page does not parse");
}

}  // namespace weir::backup
