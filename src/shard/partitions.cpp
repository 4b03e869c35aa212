#include "shard/partitions.hpp"

#include <algorithm>

namespace weir::shard {
namespace {

constexpr size_t max_revisions = 8;
constexpr size_t max_updates_per_checkpoint = 1024;

std::unexpected<Error> inconsistent(const PartitionKey& key, std::string_view what) {
  return fail(ErrorCode::damaged, "{} for partition {} of stream {}", what, key.partition,
              key.stream);
}

Bytes encode_partition(const Partition& partition) {
  return encode(partition.start, partition.end, encode_extents(partition.extents.resident()),
                partition.producers, partition.transactions, partition.extents.frozen_count(),
                partition.compaction, partition.revisions);
}

/// Whether the state surely has no open transaction. It is much quicker than decoding.
bool has_no_transaction(ByteView state) {
  Offset start;
  Offset end;
  ByteView extents;
  size_t transaction_count = 0;
  Decoder decoder(state);
  decoder(start, end, extents);
  Producers::skip(decoder);
  if (!decoder.at_end()) decoder(transaction_count);
  return decoder.ok() && transaction_count == 0;
}

}  // namespace

Result<Partition> decode_partition(const PartitionKey& key, ByteView state) {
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
  return partition;
}

Result<Partitions> Partitions::restore(ImageTable images, LogicalTime time, size_t max_open) {
  Partitions partitions;
  partitions.max_open_ = max_open;
  partitions.restored_time_ = partitions.latest_change_ = time;
  Status status;
  images.for_each([&](const Image& image) {
    if (!status || has_no_transaction(image.state)) return;
    status = decode_partition(image.key, image.state).transform([&](Partition partition) {
      partitions.note_transactions(image.key, partitions.add_open(image.key, std::move(partition)));
    });
  });
  WEIR_TRY(status);
  partitions.images_ = std::move(images);
  return partitions;
}

const Partition& Partitions::view(const PartitionKey& key) {
  static const Partition untouched;
  const Partition* const partition = find(key);
  return partition != nullptr ? *partition : untouched;
}

Partition& Partitions::find_or_add(const PartitionKey& key) {
  Partition* const partition = find(key);
  return partition != nullptr ? *partition : add_open(key, {.is_image_outdated = true});
}

Partition* Partitions::open(const PartitionKey& key) {
  const Image image = images_.find(key);
  if (image.state.empty()) return nullptr;
  Result<Partition> partition = decode_partition(key, image.state);
  // An image was encoded here, or has passed its checkpoint's checksum and version.
  WEIR_ASSERT(partition);
  partition->changed = image.changed;
  partition->tombstones_time = closed_tombstones_time_;
  return &add_open(key, std::move(*partition));
}

Partition& Partitions::add_open(const PartitionKey& key, Partition partition) {
  closing_order_.push_back(key);
  closing_tries_ += 2;
  return *(open_[key] = std::make_unique<Partition>(std::move(partition)));
}

void Partitions::close_surplus() {
  for (++closing_tries_; closing_tries_ > 0 && closing_order_.size() > max_open_;
       --closing_tries_) {
    const PartitionKey key = closing_order_.front();
    closing_order_.pop_front();
    const auto found = open_.find(key);
    if (found == open_.end()) continue;
    Partition& partition = *found->second;
    if (partition.durable_end != partition.end || !partition.transactions.open().empty()) {
      closing_order_.push_back(key);
      continue;
    }
    if (partition.is_dirty) partition.producers.forget_idle_since(idle_cutoff_);
    if (partition.is_image_outdated) update_image(key, partition);
    closed_tombstones_time_ = std::max(closed_tombstones_time_, partition.tombstones_time);
    open_.erase(found);
  }
  closing_tries_ = 0;
}

void Partitions::update_image(const PartitionKey& key, Partition& partition) {
  images_.update({{{key, encode_partition(partition), partition.changed}}});
  partition.is_image_outdated = false;
}

std::vector<StreamId> Partitions::changed_after(LogicalTime since) const {
  std::vector<StreamId> streams;
  if (since >= latest_change_) return streams;
  const LogicalTime least = since < restored_time_ ? LogicalTime() : since + 1;
  const auto add = [&streams](StreamId stream) {
    if (streams.empty() || streams.back() != stream) streams.push_back(stream);
  };
  images_.for_each([&](const Image& image) { add(image.key.stream); }, least);
  for (const auto& [key, partition] : open_) {
    if (partition->changed >= least) add(key.stream);
  }
  return streams;
}

std::vector<PartitionKey> Partitions::keys() const {
  std::vector<PartitionKey> keys;
  images_.for_each([&keys](const Image& image) { keys.push_back(image.key); });
  const auto with_images = std::ssize(keys);
  for (const auto& [key, partition] : open_) {
    if (partition->is_image_outdated) keys.push_back(key);
  }
  std::sort(keys.begin() + with_images, keys.end());
  std::ranges::inplace_merge(keys, keys.begin() + with_images);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  return keys;
}

std::vector<OpenTransaction> Partitions::undecided() const {
  std::vector<OpenTransaction> found;
  for (const PartitionKey& key : with_transactions_) {
    for (const Transactions::Open& open : open_.at(key)->transactions.open()) {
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
  mark_changed(partition, stamp.time);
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
  Partition& partition = find_or_add(entry.key);
  if (partition.extents.due_page().empty())
    return inconsistent(entry.key, "an index page is out of place");
  partition.extents.fold(stored.location, stored.body);
  mark_dirty(entry.key, partition);
  return {};
}

Status Partitions::apply(const entry::Trim& entry, const journal::StoredEntry& stored) {
  Partition* const partition = find(entry.key);
  if (partition == nullptr) return {};
  const uint64_t bytes = partition->extents.bytes_from(partition->start);
  partition->start = std::clamp(entry.start, partition->start, partition->end);
  partition->extents.trim(partition->start);
  discarded_bytes_ += bytes - partition->extents.bytes_from(partition->start);
  mark_changed(*partition, stored.stamp.time);
  mark_dirty(entry.key, *partition);
  return {};
}

Status Partitions::apply(const entry::Adopt& entry, const journal::StoredEntry& stored) {
  WEIR_LET(adopted, decode_partition(entry.key, entry.image));
  Partition& partition = find_or_add(entry.key) = std::move(adopted);
  note_transactions(entry.key, partition);
  mark_changed(partition, stored.stamp.time);
  mark_dirty(entry.key, partition);
  return {};
}

Status Partitions::apply(const entry::Release& entry, const journal::StoredEntry& /*stored*/) {
  for (int32_t index = 0; index < entry.range.count; ++index) {
    const PartitionKey key{entry.range.stream, entry.range.first + index};
    const Partition* const released = find(key);
    if (released == nullptr) continue;
    discarded_bytes_ += released->extents.bytes_from(released->start);
    open_.erase(key);
    images_.update({{{key}}});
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
    mark_changed(*partition, stored.stamp.time);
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
  mark_changed(*partition, stored.stamp.time);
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

PartitionImage Partitions::image_of(const PartitionKey& key) const {
  const auto found = open_.find(key);
  if (found == open_.end()) return {key, Bytes(images_.find(key).state)};
  return {key, encode_partition(*found->second)};
}

Changes Partitions::take_changes(Timestamp idle_cutoff) {
  idle_cutoff_ = idle_cutoff;
  Changes changes{std::exchange(dirty_, {})};
  if (changes.keys.empty()) return changes;
  // Changing the table costs more than encoding, and commits wait meanwhile. So it takes just a few
  // of those that have gone quiet, which later checkpoints then need not encode.
  size_t updates_left = max_updates_per_checkpoint;
  for (const auto& [key, partition] : open_) {
    if (!partition->is_image_outdated) continue;
    if (std::exchange(partition->is_dirty, false)) {
      partition->producers.forget_idle_since(idle_cutoff);
    } else if (updates_left > 0) {
      --updates_left;
      update_image(key, *partition);
      continue;
    }
    changes.newer.push_back({key, encode_partition(*partition)});
  }
  changes.images = images_;
  return changes;
}

void Partitions::mark_dirty(const PartitionKey& key, Partition& partition) {
  partition.is_image_outdated = true;
  if (!std::exchange(partition.is_dirty, true)) dirty_.push_back(key);
}

void Partitions::mark_changed(Partition& partition, LogicalTime time) {
  partition.changed = latest_change_ = time;
}

void Partitions::note_transactions(const PartitionKey& key, const Partition& partition) {
  if (partition.transactions.open().empty()) {
    with_transactions_.erase(key);
  } else {
    with_transactions_.insert(key);
  }
}

}  // namespace weir::shard
