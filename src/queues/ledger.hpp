#pragma once

#include <map>
#include <memory>

#include "queues/alarms.hpp"
#include "queues/records.hpp"

namespace weir::queues {

/// One partition as one share group sees it.
struct Queue : std::enable_shared_from_this<Queue> {
  Queue(QueueKey name, const StoredDeliveries& stored, Alarms& alarms)
      : key(std::move(name)), deliveries(stored), lock_alarm(alarms), letter_alarm(alarms) {}

  const QueueKey key;
  Deliveries deliveries;
  /// The stream's partitions from this one on were added after the group began to read it.
  PartitionId first_added;
  /// Its start is durable. If a crash lost that, the group could start again further on.
  bool is_placed = false;
  size_t charged_bytes = 0;
  Alarm lock_alarm;

  /// Two reads at once would find the same records, and one would get none.
  bool is_reading = false;
  /// The last read found only gaps, so the next is not held to a range of offsets.
  bool is_sparse = false;
  /// Where the partition ended, for the group's isolation, at the last read.
  Offset known_end;
  /// Held while it still does.
  Pin watch;
  streams::Isolation watched = streams::Isolation::uncommitted;

  bool is_posting_letters = false;
  /// Dead letters below this have been tried, and wait for `letter_alarm`.
  Offset next_letter;
  Alarm letter_alarm;
};

/// Holds every queue, stores their changes, and counts their memory. Changes take effect at once
/// and are never undone: one that cannot be stored is tried again. Not thread-safe: `thread` owns
/// it.
class Ledger {
 public:
  using Queues = std::map<PartitionKey, std::shared_ptr<Queue>>;

  Ledger(streams::Streams& streams, Executor& thread, Alarms& alarms);
  ~Ledger();

  /// Blocks. Call it once, before anything else.
  [[nodiscard]] Status load();

  [[nodiscard]] const std::map<GroupKey, Queues>& groups() const { return groups_; }
  [[nodiscard]] const Queues& queues_of(const GroupKey& group) const;
  /// Null if there is none.
  [[nodiscard]] Queue* find(const GroupKey& group, PartitionKey partition) const;

  /// See `Queue`. Nothing if the group has no queue in the stream.
  [[nodiscard]] std::optional<PartitionId> first_added(const GroupKey& group,
                                                       StreamId stream) const;

  /// Whether the group may have this many more queues.
  [[nodiscard]] Status check_room(const GroupKey& group, size_t count) const;
  /// Replaces any queue of that key.
  void put(const QueueKey& key, Offset start);
  void erase(const QueueKey& key);
  /// Call it after anything that may have changed the queue's deliveries.
  void note(Queue& queue);
  /// Completes once every change made to the group so far is durable, which may be at once.
  void when_durable(const GroupKey& group, Callback<Status> done);
  /// Rises with every `erase`.
  [[nodiscard]] uint64_t erasures() const { return erasures_; }

  /// Counts memory against the queues' share of the budget, in place of the `charged` bytes.
  void charge(size_t& charged, size_t bytes);
  /// New queues and sessions may fill half of the share, which leaves the rest for deliveries.
  [[nodiscard]] bool admits(size_t bytes) const { return used_bytes_ + bytes <= share_bytes_ / 2; }
  [[nodiscard]] bool is_full() const { return used_bytes_ >= share_bytes_; }

 private:
  struct Log;

  [[nodiscard]] Log& log_of(const GroupKey& group) const;
  Queue& insert(const Record& record);
  void remove(const QueueKey& key);
  void mark(const QueueKey& key);
  void write_soon(Log& log);
  void write(Log& log);
  void written(Log& log, const Status& status);
  [[nodiscard]] std::vector<streams::StateChange> snapshot(const Log& log) const;

  streams::Streams& streams_;
  Executor& thread_;
  Alarms& alarms_;
  std::vector<std::unique_ptr<Log>> logs_;
  std::map<GroupKey, Queues> groups_;
  uint64_t erasures_ = 0;
  const size_t share_bytes_;
  size_t used_bytes_ = 0;
  Reservation held_;
};

}  // namespace weir::queues
