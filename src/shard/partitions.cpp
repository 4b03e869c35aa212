#include "shard/partitions.hpp"

#include <algorithm>

namespace weir::shard {
namespace {

constexpr size_t max_revisions = 8;

std::unexpected<Error> inconsistent(const PartitionKey& key, std::string_view what) {
  return fail(ErrorCode::damaged, "{} for partition {} of stream {}", what, key.partition,
              key.stream);
}

}  // namespace

const Partition& Partitions::view(const PartitionKey& key) const {
  static const Partition untouched;
  const Partition* const partition = find(key);
  return partition != nullptr ? *partition : untouched;
}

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

std::vector<OpenTransaction> Partitions::undecided() const {
  std::vector<OpenTransaction> found;
  for (const PartitionKey& key : with_transactions_) {
    for (const Transactions::Open& open : view(key).transactions.open()) {
      if (open.commits != true)
        found.push_back({key, open.producer, open.epoch, open.first_offset, open.began});
    }
  }
  return found;
}

void Partitions::add_batch(Partition& partition, const entry::Batch& entry,
                           const record::Batch& batch, const journal::Location& location,
                           const journal::Stamp& stamp) {
  partition.end = batch.end_offset();
  Offset aborted_from = Offset::max();
  if (batch.is_transactional()) {
    aborted_from = partition.transactions.add(batch, stamp.arrival);
    note_transactions(entry.key, partition);
    if (batch.is_control()) partition.markers_end = partition.end;
  }
  partition.extents.add({.offsets = {batch.base_offset(), partition.end},
                         .timestamps = entry.timestamps,
                         .first_time = stamp.time,
                         .last_time = stamp.time,
                         .arrival = stamp.arrival,
                         .aborted_from = aborted_from,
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
    case entry::Freeze::type:
      return decode_and_apply<entry::Freeze>(stored);
    case entry::Splice::type:
      return decode_and_apply<entry::Splice>(stored);
    case entry::Revise::type:
      return decode_and_apply<entry::Revise>(stored);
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
  partition.count_as_durable();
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
  const uint64_t bytes = partition->extents.bytes_from(partition->start);
  partition->start = std::clamp(entry.start, partition->start, partition->end);
  partition->extents.trim(partition->start);
  discarded_bytes_ += bytes - partition->extents.bytes_from(partition->start);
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
    const auto released = partitions_.extract(key);
    if (!released) continue;
    discarded_bytes_ += released.mapped()->extents.bytes_from(released.mapped()->start);
    with_transactions_.erase(key);
    dirty_.push_back(key);
  }
  return {};
}

Status Partitions::apply(const entry::Freeze& entry, const journal::StoredEntry& /*stored*/) {
  Partition* const partition = find(entry.key);
  if (partition == nullptr) return {};
  partition->extents.freeze();
  mark_dirty(entry.key, *partition);
  return {};
}

Status Partitions::apply(const entry::Splice& entry, const journal::StoredEntry& stored) {
  Partition* const partition = find(entry.key);
  if (partition == nullptr) return {};
  const auto extents = decode_extents(entry.extents);
  if (!extents) return inconsistent(entry.key, "a rewritten index does not parse");
  const uint64_t bytes = partition->extents.bytes_from(Offset(0));
  partition->extents.replace_frozen(*extents);
  // It may have been trimmed while it was rewritten.
  partition->extents.trim(partition->start);
  if (partition->compaction != entry.compaction) {
    // Even if no record went, the old index pages did.
    discarded_bytes_ += 1 + bytes - std::min(bytes, partition->extents.bytes_from(Offset(0)));
  }
  if (partition->compaction.tombstones_end != entry.compaction.tombstones_end) {
    partition->tombstones_time = stored.stamp.time;
  }
  partition->compaction = entry.compaction;
  mark_dirty(entry.key, *partition);
  return {};
}

Status Partitions::apply(const entry::Revise& entry, const journal::StoredEntry& stored) {
  Partition* const partition = find(entry.splice.key);
  if (partition == nullptr) return {};
  const uint64_t bytes = partition->extents.bytes_from(Offset(0));
  const bool is_compaction = partition->compaction != entry.splice.compaction;
  WEIR_TRY(apply(entry.splice, stored));
  if (!is_compaction)
    discarded_bytes_ += 1 + bytes - std::min(bytes, partition->extents.bytes_from(Offset(0)));
  std::vector<Revision>& revisions = partition->revisions;
  revisions.push_back({stored.stamp.time, entry.removed_within});
  if (revisions.size() > max_revisions) {
    const OffsetRange oldest = revisions.front().offsets;
    revisions.erase(revisions.begin());
    OffsetRange& next = revisions.front().offsets;
    next = {std::min(next.first, oldest.first), std::max(next.end, oldest.end)};
  }
  return {};
}

Status Partitions::restore(const PartitionKey& key, ByteView state) {
  Partition partition;
  ByteView encoded_extents;
  size_t frozen_count = 0;
  Decoder decoder(state);
  decoder(partition.start, partition.end, encoded_extents, partition.producers);
  // States of formats 1 and 2 end early.
  if (!decoder.at_end()) decoder(partition.transactions, frozen_count, partition.compaction);
  if (!decoder.at_end()) decoder(partition.revisions);
  auto extents = decode_extents(encoded_extents);
  if (!decoder.ok() || !decoder.at_end() || !extents || frozen_count > extents->size()) {
    return inconsistent(key, "the stored state does not parse");
  }
  partition.count_as_durable();
  partition.extents = ExtentMap(std::move(*extents), frozen_count);
  note_transactions(key, partition);
  find_or_add(key) = std::move(partition);
  return {};
}

PartitionImage Partitions::image_of(const PartitionKey& key) const {
  const Partition* const partition = find(key);
  if (partition == nullptr) return {key};
  return {key,
          encode(partition->start, partition->end, encode_extents(partition->extents.resident()),
                 partition->producers, partition->transactions, partition->extents.frozen_count(),
                 partition->compaction, partition->revisions)};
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

void Partitions::note_transactions(const PartitionKey& key, const Partition& partition) {
  if (partition.transactions.open().empty()) {
    with_transactions_.erase(key);
  } else {
    with_transactions_.insert(key);
  }
}

}  // namespace weir::shard
