#pragma once

#include <map>

#include "base/runtime.hpp"
#include "groups/consumer_protocol.hpp"
#include "groups/records.hpp"

namespace weir::groups {

/// The membership of one classic group, as a state machine: it does no I/O and reads no clock.
///
///   empty --join--> joining --all joined--> syncing --assignment stored--> stable
///
/// A member that arrives, leaves, expires or changes its subscription sends it back to `joining`.
/// Every reply callback is called exactly once, perhaps before the call returns.
class Group {
 public:
  static constexpr size_t max_members = 10'000;
  /// The members' subscriptions, and their assignments, may each take this much: the two are
  /// stored together in one record.
  static constexpr size_t max_bytes = 3 * mib;
  static constexpr Milliseconds min_session_timeout = std::chrono::seconds(1);
  static constexpr Milliseconds max_session_timeout = std::chrono::minutes(30);
  static constexpr Milliseconds max_rebalance_timeout = std::chrono::hours(24);
  /// How long a group that was empty waits for others that are starting at the same time.
  static constexpr Milliseconds gathering_time{100};

  /// What is wrong with a join, whichever group it is for.
  [[nodiscard]] static Code check_profile(const Profile& profile);
  [[nodiscard]] static size_t size_of(const MemberName& name, const Profile& profile);

  Group() = default;
  /// Carries on from a stored generation. Each member has one session timeout to be heard from.
  Group(const StoredGroup& stored, Instant now);

  /// `fresh_id` is used if the member has none. Without `may_grow`, nothing is added to memory.
  void join(Instant now, Join request, std::string fresh_id, bool may_grow, Callback<Joined> reply);
  void sync(Instant now, Sync request, Callback<Synced> reply);
  [[nodiscard]] Code heartbeat(Instant now, const Sender& sender);
  [[nodiscard]] Code leave(Instant now, const MemberName& name);
  /// Whether the sender may commit offsets.
  [[nodiscard]] Code check_commit(Instant now, const Sender& sender, bool in_transaction);

  /// Makes every member join again.
  void start_rebalance(Instant now);

  /// Acts on the time-outs that have passed. Call it at `deadline()`.
  void expire(Instant now);
  [[nodiscard]] Instant deadline() const;

  /// What must now be stored, if anything. Each is to be answered by `saved`, in order.
  [[nodiscard]] std::optional<StoredGroup> take_unsaved();
  void saved(Instant now, bool durable);

  [[nodiscard]] Phase phase() const { return phase_; }
  [[nodiscard]] const std::string& protocol_type() const { return protocol_type_; }
  [[nodiscard]] bool is_vacant() const { return members_.empty() && promised_ids_.empty(); }
  [[nodiscard]] size_t size() const { return members_.size(); }
  /// No rebalance and no write is under way, so what is stored is all there is to the group.
  [[nodiscard]] bool is_at_rest() const {
    return (phase_ == Phase::empty || phase_ == Phase::stable) && saves_under_way_ == 0;
  }
  [[nodiscard]] StoredGroup to_stored() const;
  [[nodiscard]] size_t memory_bytes() const;
  [[nodiscard]] Description describe() const;
  /// Nothing if there are members whose subscriptions cannot be read.
  [[nodiscard]] std::optional<TopicNames> subscriptions() const;

 private:
  struct Member : StoredMember {
    Instant last_heard;
    /// A member that is waiting for a reply cannot send heartbeats, and does not expire.
    Callback<Joined> joining;
    Callback<Synced> syncing;
    /// A static member that took over its old place is answered once its new id is durable.
    std::optional<Joined> reply_once_saved;

    [[nodiscard]] const Protocol* find(ByteView protocol) const;
    [[nodiscard]] Instant expiry() const;
    void answer_join(Instant now, Joined joined);
    void answer_sync(Instant now, Synced synced);
  };

  [[nodiscard]] std::expected<Member*, Code> identify(const MemberName& name);
  [[nodiscard]] std::expected<Member*, Code> identify(const Sender& sender);
  [[nodiscard]] Member* find_instance(const std::string& instance);
  [[nodiscard]] Code check_join(const Join& request, const Member* self, bool may_grow) const;
  [[nodiscard]] std::map<ByteView, size_t> count_support(const Member* except) const;

  void add(Instant now, Join request, Callback<Joined> reply);
  void rejoin(Instant now, Member& member, Join request, Callback<Joined> reply);
  void replace(Instant now, Member& member, Join request, Callback<Joined> reply);
  void await_generation(Instant now, Member& member, Join request, Callback<Joined> reply);
  void remove(Instant now, Member& member);

  void finish_joining_if_due(Instant now);
  void start_generation(Instant now);
  [[nodiscard]] std::string elect_protocol() const;
  [[nodiscard]] Milliseconds rebalance_timeout() const;
  [[nodiscard]] Code assign(std::vector<std::pair<std::string, Bytes>> assignments);
  void save() { unsaved_ = to_stored(); }

  [[nodiscard]] Joined joined(const Member& member) const;
  [[nodiscard]] Synced synced(const Member& member) const;
  [[nodiscard]] std::vector<MemberDescription> describe_members() const;

  Phase phase_ = Phase::empty;
  Generation generation_;
  std::string protocol_type_;
  std::string protocol_;
  std::string leader_;
  std::map<std::string, Member> members_;
  /// Ids that were handed out and not yet joined with, and when each lapses.
  std::map<std::string, Instant> promised_ids_;

  /// When joining or syncing goes on without those who are late.
  Instant phase_deadline_;
  std::optional<Instant> gathering_until_;
  bool is_assigned_ = false;
  std::optional<StoredGroup> unsaved_;
  size_t saves_under_way_ = 0;
};

}  // namespace weir::groups
