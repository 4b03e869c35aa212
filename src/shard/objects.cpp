#include "shard/objects.hpp"

#include <algorithm>

#include "base/document.hpp"
#include "shard/object_names.hpp"

namespace weir::shard {
namespace {

constexpr size_t max_kept_bytes = 32 * mib;
/// The nodes of the list and the map, and the allocations.
constexpr size_t kept_overhead_bytes = 256;

Bytes uninitialised(size_t count) {
  Bytes bytes;
  bytes.resize_and_overwrite(count, [count](char*, size_t) { return count; });
  return bytes;
}

}  // namespace

Status Objects::read(const journal::Location& location, char* into) {
  if (!is_compressed(location.file))
    return store_.read(object_name(location.file), location.position, {into, location.length});
  WEIR_LET(table, table_of(location.file));
  for (uint64_t position = location.position; position < location.end();) {
    const auto block = table->block_at(position);
    if (!block) return damaged(describe(location.file), "it is cut short");
    const size_t wanted = std::min(location.end(), block->position + block->bytes) - position;
    if (wanted == block->bytes && position < pack_pages_position) {
      WEIR_TRY(unpack(location.file, *block, into));
    } else {
      WEIR_LET(bytes, load(location.file, *block));
      bytes->copy(into, wanted, position - block->position);
    }
    into += wanted;
    position += wanted;
  }
  return {};
}

Result<size_t> Objects::read_bulk(journal::FileId file, uint64_t position, std::span<char> into) {
  if (!is_compressed(file)) return store_.read_bulk(object_name(file), position, into);
  WEIR_LET(table, table_of(file));
  const uint64_t left = table->batch_bytes() - std::min(position, table->batch_bytes());
  const journal::Location location{file, static_cast<uint32_t>(position),
                                   static_cast<uint32_t>(std::min<uint64_t>(into.size(), left))};
  WEIR_TRY(read(location, into.data()));
  return location.length;
}

void Objects::prefetch(const journal::Location& location) {
  const std::string name = object_name(location.file);
  if (!is_compressed(location.file))
    return store_.prefetch(name, location.position, location.length);
  const auto table = table_of(location.file);
  const auto first = table ? (*table)->block_at(location.position) : std::nullopt;
  if (!first) return;
  const auto last = (*table)->block_at(location.end());
  const uint64_t end = last ? last->stored_position + last->stored_bytes : (*table)->stored_bytes();
  if (end > first->stored_position)
    store_.prefetch(name, first->stored_position, end - first->stored_position);
}

Result<std::shared_ptr<const PackTable>> Objects::table_of(journal::FileId pack) {
  if (Pin kept = find({pack, table_place})) return std::static_pointer_cast<const PackTable>(kept);
  const std::string name = object_name(pack);
  Bytes stored(PackTable::prefix_bytes, '\0');
  WEIR_TRY(store_.read(name, 0, stored));
  WEIR_LET(bytes, PackTable::measure(stored, describe(pack)));
  stored.resize(bytes);
  WEIR_TRY(store_.read(name, 0, stored));
  WEIR_LET(parsed, PackTable::parse(stored, pack.number, describe(pack)));
  auto table = std::make_shared<const PackTable>(std::move(parsed));
  keep({pack, table_place}, table, table->memory_bytes());
  return table;
}

Status Objects::remove(journal::FileId file) {
  WEIR_TRY(store_.remove(object_name(file)));
  // Declared before the lock, because giving memory back may run other code.
  std::list<Kept> forgotten;
  const std::scoped_lock lock(mutex_);
  for (auto place = places_.lower_bound({file, 0});
       place != places_.end() && place->first.first == file; place = places_.erase(place)) {
    kept_bytes_ -= place->second->memory.bytes();
    forgotten.splice(forgotten.end(), kept_, place->second);
  }
  return {};
}

std::string Objects::describe(journal::FileId file) const {
  return store_.describe(object_name(file));
}

Result<bool> Objects::unpack(journal::FileId pack, const PackTable::Block& block, char* into) {
  Bytes frame = uninitialised(block.stored_bytes);
  const Status status = store_.read(object_name(pack), block.stored_position, frame);
  if (!status && status.error().code != ErrorCode::damaged) return std::unexpected(status.error());
  if (status && decompress_block(frame, {into, block.bytes})) return true;
  std::fill_n(into, block.bytes, '\0');
  return false;
}

Result<std::shared_ptr<const Bytes>> Objects::load(journal::FileId pack,
                                                   const PackTable::Block& block) {
  if (Pin kept = find({pack, block.position})) return std::static_pointer_cast<const Bytes>(kept);
  auto bytes = std::make_shared<Bytes>(uninitialised(block.bytes));
  WEIR_LET(is_whole, unpack(pack, block, bytes->data()));
  if (is_whole) keep({pack, block.position}, bytes, block.bytes);
  return bytes;
}

Pin Objects::find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = places_.find(key);
  if (found == places_.end()) return nullptr;
  kept_.splice(kept_.end(), kept_, found->second);
  return found->second->contents;
}

void Objects::keep(const Key& key, Pin contents, size_t bytes) {
  std::list<Kept> spare;
  spare.push_back({key, std::move(contents), memory_.overdraw(bytes + kept_overhead_bytes)});
  const std::scoped_lock lock(mutex_);
  if (!places_.try_emplace(key, spare.begin()).second) return;
  kept_bytes_ += spare.front().memory.bytes();
  kept_.splice(kept_.end(), spare);
  while (kept_bytes_ > std::min(max_kept_bytes, memory_.capacity_bytes() / 32)) {
    kept_bytes_ -= kept_.front().memory.bytes();
    places_.erase(kept_.front().key);
    spare.splice(spare.end(), kept_, kept_.begin());
  }
}

}  // namespace weir::shard
