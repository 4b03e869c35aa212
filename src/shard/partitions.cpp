#include "shard/partitions.hpp"

#include <algorithm>

namespace weir::shard {
namespace {

std::unexpected<Error> inconsistent(const PartitionKey& key, std::string_view what) {
  return fail(ErrorCode::damaged, "{} for partition {} of stream {}", what, key.partition,
              key.stream);
}

}  // namespace

Partition& Partitions::find_or_add(const PartitionKey& key) {
  std::unique_ptr<Partition>& partition = partitions_[key];
  if (!partition) partition = std::make_unique<Partition>();
  return *partition;
}

std::vector<PartitionKey> Partitions::keys() const {
  std::vector<PartitionKey> keys;
  keys.reserve(partitions_.size());
  for (const auto& [key, partition] : partitions_) keys.push_back(key);
  std::ranges::sort(keys);
  return keys;
}

void Partitions::add_batch(Partition& partition, const entry::Batch& entry,
                           const record::Batch& batch, const journal::Location& location,
                           const journal::Stamp& stamp) {
  partition.end = batch.end_offset();
  partition.extents.add({.offsets = {batch.base_offset(), partition.end},
                         .timestamps = entry.timestamps,
                         .first_time = stamp.time,
                         .last_time = stamp.time,
                         .arrival = stamp.arrival,
                         .bytes = location.length,
                         .location = location,
                         .checksum = checksum_of(0, batch.bytes())});
  partition.producers.remember(batch, stamp.arrival);
  mark_dirty(entry.key, partition);
}

Status Partitions::apply(const journal::StoredEntry& stored) {
  switch (stored.type) {
    case entry::Batch::type:
      return decode_and_apply<entry::Batch>(stored);
    case entry::Page::type:
      return decode_and_apply<entry::Page>(stored);
    case entry::Trim::type:
      return decode_and_apply<entry::Trim>(stored);
    case entry::Adopt::type:
      return decode_and_apply<entry::Adopt>(stored);
    case entry::Release::type:
      return decode_and_apply<entry::Release>(stored);
    default:
      return fail(ErrorCode::damaged, "an entry has the unknown type {}", stored.type);
  }
}

template <typename Entry>
Status Partitions::decode_and_apply(journal::StoredEntry stored) {
  Entry entry;
  Decoder decoder(stored.body);
  decoder(entry);
  if (!decoder.ok()) return fail(ErrorCode::damaged, "an entry does not parse");
  stored.location.position += stored.body.size() - decoder.rest().size();
  stored.body = decoder.rest();
  stored.location.length = stored.body.size();
  return apply(entry, stored);
}

Status Partitions::apply(const entry::Batch& entry, const journal::StoredEntry& stored) {
  Partition& partition = find_or_add(entry.key);
  const record::Batch batch(stored.body);
  if (stored.body.size() < record::layout::records || batch.base_offset() != partition.end) {
    return inconsistent(entry.key, "a batch is out of place");
  }
  add_batch(partition, entry, batch, stored.location, stored.stamp);
  partition.durable_end = partition.end;
  return {};
}

Status Partitions::apply(const entry::Page& entry, const journal::StoredEntry& stored) {
  ExtentMap& extents = find_or_add(entry.key).extents;
  if (extents.due_page().empty()) return inconsistent(entry.key, "an index page is out of place");
  extents.fold(stored.location, stored.body);
  return {};
}

Status Partitions::apply(const entry::Trim& entry, const journal::StoredEntry& /*stored*/) {
  Partition* const partition = find(entry.key);
  if (partition == nullptr) return {};
  partition->start = std::clamp(entry.start, partition->start, partition->end);
  partition->extents.trim(partition->start);
  mark_dirty(entry.key, *partition);
  return {};
}

Status Partitions::apply(const entry::Adopt& entry, const journal::StoredEntry& /*stored*/) {
  WEIR_TRY(restore(entry.key, entry.image));
  mark_dirty(entry.key, *find(entry.key));
  return {};
}

Status Partitions::apply(const entry::Release& entry, const journal::StoredEntry& /*stored*/) {
  for (int32_t index = 0; index < entry.range.count; ++index) {
    const PartitionKey key{entry.range.stream, entry.range.first + index};
    if (partitions_.erase(key) > 0) dirty_.push_back(key);
  }
  return {};
}

Status Partitions::restore(const PartitionKey& key, ByteView state) {
  Partition partition;
  ByteView encoded_extents;
  const bool parsed =
      decode(state, partition.start, partition.end, encoded_extents, partition.producers);
  auto extents = decode_extents(encoded_extents);
  if (!parsed || !extents) return inconsistent(key, "the stored state does not parse");
  partition.durable_end = partition.end;
  partition.extents = ExtentMap(std::move(*extents));
  find_or_add(key) = std::move(partition);
  return {};
}

PartitionImage Partitions::image_of(const PartitionKey& key) const {
  const Partition* const partition = find(key);
  if (partition == nullptr) return {key};
  return {key, encode(partition->start, partition->end,
                      encode_extents(partition->extents.resident()), partition->producers)};
}

std::vector<PartitionImage> Partitions::take_changes(Timestamp idle_cutoff) {
  std::vector<PartitionImage> images;
  images.reserve(dirty_.size());
  for (const PartitionKey& key : std::exchange(dirty_, {})) {
    if (Partition* const partition = find(key)) {
      partition->is_dirty = false;
      partition->producers.forget_idle_since(idle_cutoff);
    }
    images.push_back(image_of(key));
  }
  return images;
}

void Partitions::mark_dirty(const PartitionKey& key, Partition& partition) {
  if (!std::exchange(partition.is_dirty, true)) dirty_.push_back(key);
}

}  // namespace weir::shard
