#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>
#include <memory>
#include <vector>

#include "journal/recovery.hpp"
#include "shard/changes.hpp"
#include "shard/entries.hpp"
#include "shard/extent_map.hpp"
#include "shard/producers.hpp"
#include "shard/transactions.hpp"

namespace weir::shard {

/// Includes appends that are not durable yet, but for `durable_end` and `durable_stable`.
struct Partition {
  Offset start;
  Offset end;
  Offset durable_end;
  Offset durable_stable;
  /// The offset after the latest marker since the start.
  Offset markers_end;
  /// Whether it has changed since the last checkpoint.
  bool is_dirty = false;
  /// Whether it has changed since it was last encoded.
  bool is_image_outdated = false;
  /// See `Image`.
  LogicalTime changed;
  ExtentMap extents;
  Transactions transactions;
  Producers producers;
  CompactionState compaction;
  /// Oldest first.
  std::vector<Revision> revisions;
  /// When the values that the waiting tombstones delete were removed. Not stored, since it matters
  /// only to cuts, and none outlives the process.
  LogicalTime tombstones_time;

  /// Where the oldest open transaction begins, or else the end.
  [[nodiscard]] Offset stable() const {
    return transactions.open().empty() ? end : transactions.open().front().first_offset;
  }
  void count_as_durable() {
    durable_end = end;
    durable_stable = stable();
  }
};

/// From its state in a checkpoint. Fails as `damaged`.
[[nodiscard]] Result<Partition> decode_partition(const PartitionKey& key, ByteView state);

/// The state that a shard's journal describes: a state machine with no I/O. Live appends and replay
/// change it through the same calls. A partition that was never written to has no entry.
///
/// Partitions rest as images. One is *opened*, which decodes it, when it is looked up, and pointers
/// to it hold until it is released or `close_surplus` is called.
class Partitions {
 public:
  /// Starts from a checkpoint, which was taken at `time`.
  [[nodiscard]] static Result<Partitions> restore(ImageTable images, LogicalTime time,
                                                  size_t max_open);

  /// Null if it has no entry.
  [[nodiscard]] Partition* find(const PartitionKey& key) {
    const auto found = open_.find(key);
    return found != open_.end() ? found->second.get() : open(key);
  }
  /// An empty partition if it has no entry.
  [[nodiscard]] const Partition& view(const PartitionKey& key);
  [[nodiscard]] Partition& find_or_add(const PartitionKey& key);
  /// Closes the partitions that were opened first, while too many are open. It spares those with a
  /// write or a transaction under way.
  void close_surplus();

  /// The streams that have gained or lost records after `since`, or before start-up if `since` is
  /// that early. In no order, and some repeat.
  [[nodiscard]] std::vector<StreamId> changed_after(LogicalTime since) const;
  /// Sorted.
  [[nodiscard]] std::vector<PartitionKey> keys() const;
  /// The open transactions, but for those that are known to commit. In no order.
  [[nodiscard]] std::vector<OpenTransaction> undecided() const;
  /// Leaves a spare copy's transactions out of `undecided`: their markers go to the owner.
  void disown(const PartitionKey& key) { with_transactions_.erase(key); }

  /// `batch` has been given the partition's next offsets and lies at `location`.
  void add_batch(Partition& partition, const entry::Batch& entry, const record::Batch& batch,
                 const journal::Location& location, const journal::Stamp& stamp);

  /// Applies an entry of any type. A batch counts as durable.
  [[nodiscard]] Status apply(const journal::StoredEntry& stored);

  [[nodiscard]] PartitionImage image_of(const PartitionKey& key) const;
  /// What has changed since the last call. Producers idle since before `idle_cutoff` are dropped.
  [[nodiscard]] Changes take_changes(Timestamp idle_cutoff);
  /// Roughly how many partitions that would be.
  [[nodiscard]] size_t changed_count() const { return dirty_.size(); }
  /// Roughly the size of the batches that have been trimmed, compacted or released since the last
  /// call.
  [[nodiscard]] uint64_t take_discarded_bytes() { return std::exchange(discarded_bytes_, 0); }

 private:
  /// Null if it has no image.
  Partition* open(const PartitionKey& key);
  Partition& add_open(const PartitionKey& key, Partition partition);
  void update_image(const PartitionKey& key, Partition& partition);
  void mark_dirty(const PartitionKey& key, Partition& partition);
  void mark_changed(Partition& partition, LogicalTime time);
  void note_transactions(const PartitionKey& key, const Partition& partition);

  // Each takes an entry's struct, and the rest of its body in `stored`.
  Status apply(const entry::Batch& entry, const journal::StoredEntry& stored);
  Status apply(const entry::Page& entry, const journal::StoredEntry& stored);
  Status apply(const entry::Trim& entry, const journal::StoredEntry& stored);
  Status apply(const entry::Adopt& entry, const journal::StoredEntry& stored);
  Status apply(const entry::Release& entry, const journal::StoredEntry& stored);
  Status apply(const entry::Freeze& entry, const journal::StoredEntry& stored);
  Status apply(const entry::Splice& entry, const journal::StoredEntry& stored);
  Status apply(const entry::Revise& entry, const journal::StoredEntry& stored);
  template <typename Entry>
  Status decode_and_apply(journal::StoredEntry stored);

  /// An open partition's is outdated or missing if it says so.
  ImageTable images_;
  absl::flat_hash_map<PartitionKey, std::unique_ptr<Partition>> open_;
  /// In the order of opening. May repeat a key, and may name a partition that is gone.
  std::deque<PartitionKey> closing_order_;
  size_t max_open_ = 0;
  /// How many partitions `close_surplus` may try, which keeps it cheap when most must be spared.
  size_t closing_tries_ = 0;
  /// The latest `tombstones_time` of any that has been closed, which stands in for each one's own.
  LogicalTime closed_tombstones_time_;
  /// As last given to `take_changes`.
  Timestamp idle_cutoff_;
  LogicalTime restored_time_;
  LogicalTime latest_change_;
  /// May repeat a key, and may name a partition that is gone.
  std::vector<PartitionKey> dirty_;
  absl::flat_hash_set<PartitionKey> with_transactions_;
  uint64_t discarded_bytes_ = 0;
};

}  // namespace weir::shard
