#include "rewriter/packs.hpp"

#include <algorithm>

#include "base/document.hpp"
#include "shard/object_names.hpp"

namespace weir::rewriter {
namespace {

constexpr DocumentKind pack_kind{"WPAK", 1};

}  // namespace

Result<std::vector<journal::FileId>> Packs::list_objects() {
  WEIR_LET(names, site_.sources().store.list(shard::objects_folder));
  std::vector<journal::FileId> objects;
  for (const std::string& name : names) {
    if (const auto id = shard::parse_object_name(name)) objects.push_back(*id);
  }
  std::ranges::sort(objects);
  if (!id_) {
    id_ = {shard::pack_shard};
    if (!objects.empty()) id_ = std::max(*id_, objects.back());
  }
  return objects;
}

Result<journal::Location> Packs::add(ByteView bytes) {
  if (!bytes_.empty() && bytes_.size() + bytes.size() > max_bytes()) WEIR_TRY(store());
  if (bytes_.empty()) WEIR_TRY(begin());
  const journal::Location location{*id_, static_cast<uint32_t>(bytes_.size()),
                                   static_cast<uint32_t>(bytes.size())};
  bytes_.append(bytes);
  return location;
}

Status Packs::flush() {
  if (!bytes_.empty()) WEIR_TRY(store());
  unflushed_.clear();
  discard();
  return {};
}

void Packs::discard() {
  // One that cannot be removed now is unused, so a census will find it.
  for (const journal::FileId id : std::exchange(unflushed_, {})) {
    std::ignore = site_.sources().store.remove(shard::object_name(id));
  }
  Bytes().swap(bytes_);
  memory_ = {};
}

Status Packs::begin() {
  if (!id_) WEIR_TRY(list_objects());
  id_ = id_->next();
  if (memory_.bytes() == 0) memory_ = site_.memory.overdraw(max_bytes());
  bytes_.reserve(max_bytes());
  bytes_.append(frame_document(pack_kind, encode(id_->number)));
  return {};
}

Status Packs::store() {
  // Readers of history take whole sectors.
  bytes_.resize(round_up(bytes_.size(), sector_bytes));
  unflushed_.push_back(*id_);
  const auto put = [this] { return site_.sources().store.put(shard::object_name(*id_), bytes_); };
  Status stored = put();
  if (!stored && stored.error().code == ErrorCode::disk_full) {
    // Rewriting is how a full disk gets space back.
    site_.sources().directory.release_reserve();
    stored = put();
  }
  WEIR_TRY(stored);
  bytes_.clear();
  return {};
}

size_t Packs::max_bytes() const {
  return round_up(std::min(site_.journal_file_bytes / 4, site_.memory.capacity_bytes() / 32),
                  sector_bytes);
}

}  // namespace weir::rewriter
