#include "rewriter/packs.hpp"

#include <algorithm>

#include "shard/object_names.hpp"

namespace weir::rewriter {

Result<std::map<journal::FileId, uint64_t>> Packs::list_objects() {
  WEIR_LET(listed, site_.sources().store.list_sizes(shard::objects_folder));
  std::map<journal::FileId, uint64_t> objects;
  for (const auto& [name, bytes] : listed) {
    const auto id = shard::parse_object_name(name);
    if (!id) continue;
    objects[*id] = bytes;
    if (shard::is_compressed(*id) && id > newest_) newest_ = id;
  }
  id_ = std::max({id_, newest_, {{shard::pack_shard, site_.first_pack_number}}});
  return objects;
}

Result<journal::Location> Packs::add_batch(ByteView bytes) {
  WEIR_TRY(make_room());
  return journal::Location{*id_, open_->add_batch(bytes), static_cast<uint32_t>(bytes.size())};
}

Result<journal::Location> Packs::add_page(ByteView bytes) {
  WEIR_TRY(make_room());
  return journal::Location{*id_, open_->add_page(bytes), static_cast<uint32_t>(bytes.size())};
}

Status Packs::flush() {
  if (open_) WEIR_TRY(store());
  if (!unflushed_.empty()) newest_ = unflushed_.back();
  unflushed_.clear();
  discard();
  return {};
}

void Packs::discard() {
  // One that cannot be removed now is unused, so a census will find it.
  for (const journal::FileId id : std::exchange(unflushed_, {})) {
    std::ignore = site_.sources().objects.remove(id);
  }
  open_.reset();
  memory_ = {};
}

Status Packs::mark_number() {
  Status marked = make_room().and_then([this] { return flush(); });
  discard();
  return marked;
}

size_t Packs::max_bytes() const {
  return std::min(site_.journal_file_bytes / 4, site_.memory.capacity_bytes() / 64);
}

Status Packs::make_room() {
  if (open_ && (open_->compressed_bytes() >= max_bytes() ||
                open_->added_bytes() >= site_.journal_file_bytes)) {
    WEIR_TRY(store());
  }
  if (open_) return {};
  if (!id_) WEIR_TRY(list_objects());
  id_ = id_->next();
  // The buffer doubles as it grows.
  if (memory_.bytes() == 0) memory_ = site_.memory.overdraw(2 * max_bytes());
  open_.emplace();
  return {};
}

Status Packs::store() {
  const Bytes bytes = std::exchange(open_, std::nullopt).value().finish(id_->number);
  unflushed_.push_back(*id_);
  const auto put = [&] { return site_.sources().store.put(shard::object_name(*id_), bytes); };
  Status stored = put();
  if (!stored && stored.error().code == ErrorCode::disk_full) {
    // Rewriting is how a full disk gets space back.
    site_.sources().directory.release_reserve();
    stored = put();
  }
  return stored;
}

}  // namespace weir::rewriter
