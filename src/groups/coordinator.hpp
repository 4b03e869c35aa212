#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "base/memory.hpp"
#include "groups/group.hpp"

namespace weir::groups {

/// The groups of one internal partition, as a state machine with no I/O. Its host gives it messages
/// and the time; after each call it stores `take_writes()`, answering each write by `written`, and
/// it calls `expire` at `deadline()`.
///
/// Offsets change only in `written`, so none is acknowledged or read before it is durable.
class Coordinator {
 public:
  /// How long a group with neither members nor offsets stays listed.
  static constexpr auto unused_group_lifetime = std::chrono::minutes(10);
  using Write = std::vector<streams::StateChange>;

  /// While `memory` is spent, nothing new is admitted. Member ids are drawn from `seed`.
  Coordinator(MemoryBudget& memory, uint64_t seed) : memory_(memory), seed_(seed) {}

  /// Replays a stored change. `start` follows the last.
  [[nodiscard]] Status load(ByteView key, std::optional<ByteView> value);
  void start(Instant now);
  /// Every durable record.
  [[nodiscard]] Write snapshot() const;

  void join(Instant now, const GroupKey& key, Join request, Callback<Joined> reply);
  void sync(Instant now, const GroupKey& key, Sync request, Callback<Synced> reply);
  [[nodiscard]] Code heartbeat(Instant now, const GroupKey& key, const Sender& sender);
  [[nodiscard]] Code leave(Instant now, const GroupKey& key, const MemberName& name);
  /// Calls `done` once the writes under way have ended. Answering a leave only then keeps a crash
  /// from bringing back a group's last member, for whom the next would have to wait.
  void after_writes(Job done);

  /// Stores all of the offsets or none. If they are all stored already, nothing is written.
  void commit(Instant now, const GroupKey& key, const Sender& sender, Offsets offsets,
              Callback<Code> reply);
  /// Those of `wanted` that have an offset; without `wanted`, all that do.
  [[nodiscard]] Offsets offsets(const GroupKey& key,
                                const std::optional<std::vector<StreamPartition>>& wanted) const;
  /// The topics that members read, whose offsets must not be erased.
  [[nodiscard]] std::expected<TopicNames, Code> subscriptions(const GroupKey& key) const;
  void erase_offsets(const GroupKey& key, const std::vector<StreamPartition>& partitions,
                     Callback<Code> reply);
  void erase_offsets_if(const std::function<bool(TenantId, StreamId)>& is_deleted);

  [[nodiscard]] std::optional<Description> describe(const GroupKey& key) const;
  [[nodiscard]] std::vector<Listing> list(TenantId tenant) const;
  /// Erases a group that has no members, and its offsets.
  void erase(const GroupKey& key, Callback<Code> reply);

  [[nodiscard]] std::vector<Write> take_writes() { return std::exchange(writes_, {}); }
  /// The outcome of the oldest write that has had none.
  void written(Instant now, const Status& status);
  void expire(Instant now);
  [[nodiscard]] Instant deadline() const;

 private:
  struct Entry {
    Group group;
    /// These two are what is durable.
    std::optional<StoredGroup> stored;
    std::map<StreamPartition, Committed> offsets;
    size_t stored_bytes = 0;
    size_t offset_bytes = 0;

    size_t writes_under_way = 0;
    /// A write failed in such a way that it may be on the disk all the same.
    bool is_in_doubt = false;
    Instant deadline = Instant::max();
    Reservation memory;

    void apply(Record record);
    /// Whether these offsets are durable, with no write that could yet replace them.
    [[nodiscard]] bool holds_for_certain(const Offsets& given) const;
    [[nodiscard]] bool is_unused() const {
      return group.is_vacant() && offsets.empty() && writes_under_way == 0;
    }
  };
  using Entries = std::map<GroupKey, Entry>;
  using Place = Entries::iterator;

  struct Pending {
    Place place;
    std::vector<Record> records;
    /// Null for a write that the group itself asked for.
    Callback<Code> reply;
    std::vector<Job> afterwards;
  };

  void store(Place place, std::vector<Record> records, Callback<Code> reply);
  /// Does what follows from a change to the entry, which may be to erase it.
  void settle(Instant now, Place place);
  [[nodiscard]] bool may_grow() const { return memory_.used_bytes() < memory_.capacity_bytes(); }

  MemoryBudget& memory_;
  uint64_t seed_;
  uint64_t joins_ = 0;
  Entries entries_;
  std::set<std::pair<Instant, const GroupKey*>> deadlines_;
  std::vector<Write> writes_;
  std::deque<Pending> pending_;
};

}  // namespace weir::groups
