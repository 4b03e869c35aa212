#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>

#include "base/memory.hpp"
#include "groups/assigned_group.hpp"
#include "groups/group.hpp"

namespace weir::groups {

/// The groups of one internal partition, as a state machine with no I/O. Its host gives it messages
/// and the time; after each call it stores `take_writes()`, answering each write by `written`, and
/// it calls `expire` at `deadline()`.
///
/// Offsets change only in `written`, so none is acknowledged or read before it is durable. Changes
/// to them take effect in the order of the calls.
class Coordinator {
 public:
  /// How long a group with neither members nor offsets stays listed. A share group stays for good.
  static constexpr auto unused_group_lifetime = std::chrono::minutes(10);
  using Write = std::vector<streams::StateChange>;

  /// While `memory` is spent, nothing new is admitted. Member ids are drawn from `seed`.
  Coordinator(const Directory& directory, MemoryBudget& memory, uint64_t seed)
      : directory_(directory), memory_(memory), seed_(seed) {}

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

  /// The heartbeat of a consumer group or a share group. A member that joins with no id gets one.
  void beat(Instant now, const GroupKey& key, Beat request, Callback<BeatReply> reply);
  /// `none` for a share group with no members, `non_empty_group` for one with members, and
  /// otherwise `group_id_not_found`.
  [[nodiscard]] Code check_share_group(const GroupKey& key) const;
  /// Makes a share group if no group has the name. Answers as `check_share_group`, once durable.
  void create_share_group(Instant now, const GroupKey& key, Callback<Code> reply);

  /// Stores all of the offsets or none. If they are all stored already, nothing is written.
  void commit(Instant now, const GroupKey& key, const Sender& sender, Offsets offsets,
              Callback<Code> reply);
  /// Stores offsets that count only if the producer's transaction commits.
  void commit_in_transaction(Instant now, const GroupKey& key, const Sender& sender,
                             ProducerId producer, ProducerEpoch epoch, Offsets offsets,
                             Callback<Code> reply);
  /// Commits or drops all of the producer's offsets, but replaces none that was sent after them.
  /// It may be repeated, and must be after a failure.
  void end_transaction(const GroupKey& key, ProducerId producer, bool commits,
                       Callback<Code> reply);
  [[nodiscard]] std::vector<OpenTransaction> open_transactions() const;

  /// Those of `wanted` that have an offset; without `wanted`, all that do.
  [[nodiscard]] Offsets offsets(const GroupKey& key,
                                const std::optional<std::vector<StreamPartition>>& wanted) const;
  /// As `offsets`, for a client. It sees every transaction whose `end_transaction` came before.
  void fetch(const GroupKey& key, const Sender& sender,
             std::optional<std::vector<StreamPartition>> wanted, bool requires_stable,
             Callback<FetchedOffsets> reply);
  /// The topics that members read, whose offsets must not be erased.
  [[nodiscard]] std::expected<TopicNames, Code> subscriptions(const GroupKey& key) const;
  void erase_offsets(const GroupKey& key, const std::vector<StreamPartition>& partitions,
                     Callback<Code> reply);
  void erase_offsets_if(const std::function<bool(TenantId, StreamId)>& is_deleted);

  /// Nothing unless the group is of that type.
  [[nodiscard]] std::optional<Description> describe(const GroupKey& key) const;
  [[nodiscard]] std::optional<AssignedDescription> describe(const GroupKey& key,
                                                            GroupType type) const;
  [[nodiscard]] std::vector<Listing> list(TenantId tenant) const;
  [[nodiscard]] std::vector<Overview> overview(TenantId tenant) const;
  /// Every committed offset, and 0 for a partition that a group reads and has no offset for. Share
  /// groups keep their positions elsewhere.
  [[nodiscard]] std::vector<streams::Position> positions() const;
  /// Erases a group that has no members, and its offsets.
  void erase(const GroupKey& key, Callback<Code> reply);
  /// If the group is a share group with no members, keeps it so until `release_share_group`, while
  /// its delivery state is erased. Otherwise returns false.
  [[nodiscard]] bool hold_share_group(const GroupKey& key);
  void release_share_group(Instant now, const GroupKey& key);

  [[nodiscard]] std::vector<Write> take_writes() { return std::exchange(writes_, {}); }
  /// The outcome of the oldest write that has had none.
  void written(Instant now, const Status& status);
  void expire(Instant now);
  [[nodiscard]] Instant deadline() const;

 private:
  struct Entry {
    /// Vacant while there is an assigned group. The two change places only while neither is being
    /// stored, so a write's outcome reaches the one that asked for it.
    Group classic;
    std::unique_ptr<AssignedGroup> assigned;
    DurableState durable;

    size_t writes_under_way = 0;
    size_t outcomes_under_way = 0;
    size_t holds = 0;
    uint64_t last_order = 0;
    /// A write failed in such a way that it may be on the disk all the same.
    bool is_in_doubt = false;
    Instant deadline = Instant::max();
    Reservation memory;

    [[nodiscard]] GroupType type() const {
      return assigned ? assigned->type() : GroupType::classic;
    }
    [[nodiscard]] Phase phase() const { return assigned ? assigned->phase() : classic.phase(); }
    [[nodiscard]] size_t size() const { return assigned ? assigned->size() : classic.size(); }
    /// Whether `durable` is all that the disk holds or is about to.
    [[nodiscard]] bool is_certain() const { return writes_under_way == 0 && !is_in_doubt; }
    [[nodiscard]] bool is_unused() const {
      return size() == 0 && classic.is_vacant() && !durable.has_offsets() &&
             writes_under_way == 0 && holds == 0;
    }
    /// Whether these offsets are durable, with nothing that could yet replace them.
    [[nodiscard]] bool holds_for_certain(const Offsets& given) const;
    [[nodiscard]] uint64_t next_order() {
      return last_order = std::max(last_order, durable.last_order()) + 1;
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
  struct Producer {
    ProducerId id;
    ProducerEpoch epoch;
  };

  [[nodiscard]] static bool is_valid(const GroupKey& key);
  [[nodiscard]] std::string fresh_id(ByteView client);
  void join_assigned(Instant now, Place place, Join request, Callback<Joined> reply);
  [[nodiscard]] BeatReply beat_in_new_group(Instant now, Place place, Beat request);

  void commit(Instant now, const GroupKey& key, const Sender& sender,
              std::optional<Producer> producer, Offsets offsets, Callback<Code> reply);
  [[nodiscard]] Code check_room(const GroupKey& key, const Entry& entry,
                                const Offsets& offsets) const;
  [[nodiscard]] FetchedOffsets read_offsets(
      const GroupKey& key, const std::optional<std::vector<StreamPartition>>& wanted,
      bool requires_stable) const;
  [[nodiscard]] Sources sources(const GroupKey& key, const Entry& entry) const;
  [[nodiscard]] Overview overview(const GroupKey& key, const Entry& entry) const;

  void store(Place place, std::vector<Record> records, Callback<Code> reply);
  /// Does what follows from a change to the entry, which may be to erase it.
  void settle(Instant now, Place place);
  [[nodiscard]] bool may_grow() const { return memory_.used_bytes() < memory_.capacity_bytes(); }

  const Directory& directory_;
  MemoryBudget& memory_;
  uint64_t seed_;
  uint64_t joins_ = 0;
  Entries entries_;
  std::set<std::pair<Instant, const GroupKey*>> deadlines_;
  std::vector<Write> writes_;
  std::deque<Pending> pending_;
};

}  // namespace weir::groups
