#pragma once

#include <set>

#include "base/runtime.hpp"
#include "groups/assignors.hpp"
#include "groups/consumer_protocol.hpp"
#include "groups/durable_state.hpp"

namespace weir::groups {

/// The membership of one consumer group or share group, as a state machine: it does no I/O and
/// reads no clock.
///
/// A change of members, subscriptions or streams raises the group's epoch and gives each member a
/// new target. Each reaches its target by itself, in its heartbeats: it gives up what it loses,
/// takes the new epoch, and gets each new partition once the last owner has let go. Members of a
/// share group own nothing, so they get their targets at once.
///
/// The state runs ahead of the disk, so a reply must wait for `when_saved`. Targets are not stored:
/// the assignors are sticky, and find them again from what the members hold.
class AssignedGroup {
 public:
  /// `key` and `directory` must outlive the group.
  AssignedGroup(const GroupKey& key, const Directory& directory, GroupType type);
  /// Carries on from what was stored. Each member has one session timeout to be heard from.
  AssignedGroup(const GroupKey& key, const Directory& directory, const DurableState& stored,
                Instant now);

  /// What is wrong with a heartbeat, whichever group it is for.
  [[nodiscard]] static std::optional<Refusal> check(const Beat& request);
  /// For a heartbeat that passed `check`. Without `may_grow`, nothing is added to memory.
  [[nodiscard]] BeatReply beat(Instant now, Beat request, bool may_grow);
  [[nodiscard]] Code leave(const MemberName& name);
  [[nodiscard]] Code check_commit(const Sender& sender, const Offsets& offsets,
                                  bool in_transaction) const;
  [[nodiscard]] Code check_fetch(const Sender& sender) const;

  // While an application changes protocol, a consumer group has classic members as well.

  /// Takes over the members of a stable classic group. After a refusal, discard this group.
  [[nodiscard]] std::optional<Refusal> adopt(Instant now, const StoredGroup& classic);
  [[nodiscard]] Joined join(Instant now, Join request, std::string fresh_id, bool may_grow);
  [[nodiscard]] Synced sync(Instant now, const Sync& request);
  [[nodiscard]] Code heartbeat(Instant now, const Sender& sender, bool may_grow);
  /// The group as a classic one, if only classic members are left and all are at their targets.
  [[nodiscard]] std::optional<StoredGroup> to_classic() const;

  /// Acts on the time-outs that have passed. Call it at `deadline()`.
  void expire(Instant now);
  [[nodiscard]] Instant deadline() const { return members_.empty() ? Instant::max() : deadline_; }

  /// What must now be stored in one write, if anything, to be answered by `saved`. Nothing more is
  /// given until then, so no change is stored without those that it depends on.
  [[nodiscard]] std::vector<Record> take_unsaved();
  void saved(bool durable);
  /// Tells `done` whether the present state became durable.
  void when_saved(Callback<bool> done);
  /// Stores a group that is new, or whose last write failed, even though nothing has changed.
  void save_if_unsaved() { is_changed_ |= must_save_all_; }
  /// The stored group is being erased, so only a later change brings it back.
  void forget_saved();
  [[nodiscard]] bool is_saved() const { return !is_changed_ && !is_saving_; }

  [[nodiscard]] GroupType type() const { return type_; }
  [[nodiscard]] Phase phase() const;
  [[nodiscard]] size_t size() const { return members_.size(); }
  [[nodiscard]] size_t memory_bytes() const;
  [[nodiscard]] AssignedDescription describe() const;
  /// The streams that members subscribe to.
  [[nodiscard]] Sources sources() const { return subscriptions_.all(); }

 private:
  /// How a member sees itself, which a join or a heartbeat may change.
  struct Wishes {
    std::string rack;
    Profile profile;
    Subscription subscription;
    std::string assignor;
  };

  struct Member : StoredAssignee {
    const Sources* sources = nullptr;
    Partitions target;
    Instant session_end;
    /// When it must have given up its revoked partitions or, if classic, have joined again.
    Instant rebalance_end = Instant::max();
    size_t counted_bytes = 0;

    [[nodiscard]] bool is_classic() const { return !profile.protocols.empty(); }
    /// In all but its subscription.
    [[nodiscard]] bool agrees_with(const MemberName& name, const Wishes& wishes) const;
    [[nodiscard]] bool is_revoking() const;
    [[nodiscard]] const Tenure* find(StreamPartition partition) const;
    /// Its tenures but for the revoked ones.
    [[nodiscard]] Partitions assigned() const;
  };
  using Members = std::map<std::string, Member>;
  using Seat = Members::iterator;

  [[nodiscard]] std::expected<Seat, Refusal> identify(const MemberName& name);
  [[nodiscard]] Seat find_instance(const std::string& instance);
  [[nodiscard]] std::expected<Seat, Refusal> find_place(const MemberName& name, bool is_classic);
  [[nodiscard]] std::expected<Seat, Refusal> find_sender(const Beat& request);
  [[nodiscard]] std::expected<Seat, Code> find_classic(const Sender& sender);
  [[nodiscard]] BeatReply depart(const Beat& request);

  /// Gives the seat to `name`, or adds one if it is the end. A refusal changes nothing.
  [[nodiscard]] std::expected<Seat, Refusal> admit(Seat seat, const MemberName& name, Wishes wishes,
                                                   bool may_grow);
  [[nodiscard]] std::expected<Seat, Refusal> apply_wishes(Seat seat, Beat& request, bool may_grow);
  void remove(Seat seat);
  void touch(Seat seat);
  void raise_epoch();
  [[nodiscard]] size_t size_of(const MemberName& name, const Wishes& wishes) const;

  void keep_alive(Instant now, Member& member);
  void start_rebalance_timer(Instant now, Member& member);
  [[nodiscard]] Milliseconds interval_for(const Member& member) const;

  void follow_catalog(bool may_grow);
  void retarget_if_due(Instant now);
  void retarget(Instant now);
  [[nodiscard]] Assignor elect_assignor() const;
  /// Moves the member towards its target, given what it says that it owns. Returns whether what it
  /// is assigned has changed.
  bool reconcile(Instant now, Seat seat, const std::optional<Partitions>& owned);
  void release_revoked(Member& member);
  void take_free(Member& member);
  [[nodiscard]] bool is_at_target(const Member& member) const;
  [[nodiscard]] bool is_taken(StreamPartition partition) const;
  void set_taken(StreamPartition partition, bool is_taken);

  [[nodiscard]] ConsumerProtocol protocol() const { return {directory_, key_.tenant}; }
  [[nodiscard]] std::optional<ByteView> shared_protocol(const Profile& profile,
                                                        const Member* except) const;

  const GroupKey& key_;
  const Directory& directory_;
  GroupType type_;
  Members members_;
  /// The member id of each instance.
  std::map<std::string, std::string> instances_;
  Subscriptions subscriptions_{directory_, key_.tenant};
  /// The partitions that a member of a consumer group has a tenure of.
  std::map<StreamId, std::vector<bool>> taken_;

  Generation epoch_{1};
  /// The epoch that the targets are for.
  Generation assignment_epoch_{1};
  bool needs_targets_ = false;
  Instant next_assignment_;
  /// No time-out passes before this.
  Instant deadline_ = Instant::max();

  size_t member_bytes_ = 0;
  size_t target_count_ = 0;
  bool is_outgrown_ = false;

  std::set<std::string> unsaved_ids_;
  bool is_changed_ = false;
  bool is_saving_ = false;
  /// What is stored is unknown, or is another group, so the next write replaces all of it.
  bool must_save_all_ = true;
  std::vector<Callback<bool>> awaiting_this_write_;
  std::vector<Callback<bool>> awaiting_next_write_;
};

}  // namespace weir::groups
