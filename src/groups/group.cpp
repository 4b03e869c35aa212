#include "groups/group.hpp"

#include <algorithm>
#include <ranges>

namespace weir::groups {

const Protocol* Group::Member::find(ByteView protocol) const {
  const auto found = std::ranges::find(profile.protocols, protocol, &Protocol::name);
  return found == profile.protocols.end() ? nullptr : &*found;
}

Instant Group::Member::expiry() const {
  return joining || syncing ? Instant::max()
                            : last_heard + Milliseconds(profile.session_timeout_ms);
}

void Group::Member::answer_join(Instant now, Joined joined) {
  reply_once_saved.reset();
  if (!joining) return;
  last_heard = now;
  std::exchange(joining, nullptr)(std::move(joined));
}

void Group::Member::answer_sync(Instant now, Synced synced) {
  if (!syncing) return;
  last_heard = now;
  std::exchange(syncing, nullptr)(std::move(synced));
}

Group::Group(const StoredGroup& stored, Instant now)
    : phase_(stored.members.empty() ? Phase::empty : Phase::stable),
      generation_(stored.generation),
      protocol_type_(stored.protocol_type),
      protocol_(stored.protocol),
      leader_(stored.leader) {
  for (const StoredMember& member : stored.members) {
    members_.emplace(member.name.id, Member{member, now});
  }
}

void Group::sync(Instant now, Sync request, Callback<Synced> reply) {
  const auto self = identify(request.sender);
  if (!self) return reply({self.error()});
  if (request.protocol_type.value_or(protocol_type_) != protocol_type_ ||
      request.protocol.value_or(protocol_) != protocol_) {
    return reply({Code::inconsistent_group_protocol});
  }
  Member& member = **self;
  member.last_heard = now;
  if (phase_ == Phase::joining) return reply({Code::rebalance_in_progress});
  if (phase_ == Phase::stable) return reply(synced(member));
  if (member.name.id == leader_ && !is_assigned_) {
    if (const Code code = assign(std::move(request.assignments)); code != Code::none) {
      return reply({code});
    }
  }
  member.answer_sync(now, {Code::rebalance_in_progress});
  member.syncing = std::move(reply);
}

Code Group::assign(std::vector<std::pair<std::string, Bytes>> assignments) {
  size_t bytes = 0;
  for (const Bytes& assignment : assignments | std::views::values) bytes += assignment.size();
  if (bytes > max_bytes) return Code::group_max_size_reached;
  for (auto& [id, assignment] : assignments) {
    const auto member = members_.find(id);
    if (member != members_.end()) member->second.assignment = std::move(assignment);
  }
  is_assigned_ = true;
  save();
  return Code::none;
}

Code Group::heartbeat(Instant now, const Sender& sender) {
  const auto self = identify(sender);
  if (!self) return self.error();
  (*self)->last_heard = now;
  return phase_ == Phase::joining ? Code::rebalance_in_progress : Code::none;
}

Code Group::leave(Instant now, const MemberName& name) {
  if (promised_ids_.erase(name.id) > 0) return Code::none;
  // An admin client removes a static member by its instance alone.
  Member* const instance = name.id.empty() ? find_instance(name.instance) : nullptr;
  const auto self = instance ? instance : identify(name);
  if (!self) return self.error();
  remove(now, **self);
  start_rebalance(now);
  return Code::none;
}

Code Group::check_commit(Instant now, const Sender& sender, bool in_transaction) {
  // A consumer that assigns its own partitions, or an admin client.
  if (sender.generation.value < 0 && phase_ == Phase::empty) return Code::none;
  const auto self = identify(sender);
  if (!self) return self.error();
  // A producer, and not the member, sends a transaction's offsets.
  if (in_transaction) return Code::none;
  if (phase_ == Phase::syncing) return Code::rebalance_in_progress;
  (*self)->last_heard = now;
  return Code::none;
}

void Group::expire(Instant now) {
  std::erase_if(promised_ids_, [&](const auto& promise) { return promise.second <= now; });
  const bool leader_is_late = phase_ == Phase::syncing && !is_assigned_ && now >= phase_deadline_;
  const size_t expired = std::erase_if(members_, [&](const auto& entry) {
    const Member& member = entry.second;
    return member.expiry() <= now || (leader_is_late && !member.syncing);
  });
  if (expired > 0 || phase_ == Phase::joining) start_rebalance(now);
}

Instant Group::deadline() const {
  Instant next = gathering_until_.value_or(Instant::max());
  if (phase_ == Phase::joining || (phase_ == Phase::syncing && !is_assigned_)) {
    next = std::min(next, phase_deadline_);
  }
  for (const Instant lapse : promised_ids_ | std::views::values) next = std::min(next, lapse);
  for (const Member& member : members_ | std::views::values) next = std::min(next, member.expiry());
  return next;
}

StoredGroup Group::to_stored() const {
  StoredGroup stored{generation_, protocol_type_, protocol_, leader_};
  for (const Member& member : members_ | std::views::values) stored.members.push_back(member);
  return stored;
}

std::optional<StoredGroup> Group::take_unsaved() {
  if (unsaved_) ++saves_under_way_;
  return std::exchange(unsaved_, std::nullopt);
}

void Group::saved(Instant now, bool durable) {
  // Whoever waits, waits for the latest state.
  if (--saves_under_way_ > 0) return;
  for (Member& member : members_ | std::views::values) {
    if (!member.reply_once_saved) continue;
    member.answer_join(now, durable ? std::move(*member.reply_once_saved)
                                    : Joined{Code::coordinator_not_available});
  }
  if (phase_ != Phase::syncing || !is_assigned_) return;
  for (Member& member : members_ | std::views::values) {
    member.answer_sync(now, durable ? synced(member) : Synced{Code::coordinator_not_available});
  }
  phase_ = Phase::stable;
  if (!durable) start_rebalance(now);
}

std::expected<Group::Member*, Code> Group::identify(const MemberName& name) {
  const auto found = members_.find(name.id);
  if (found != members_.end() &&
      (name.instance.empty() || name.instance == found->second.name.instance)) {
    return &found->second;
  }
  return std::unexpected(find_instance(name.instance) ? Code::fenced_instance_id
                                                      : Code::unknown_member_id);
}

std::expected<Group::Member*, Code> Group::identify(const Sender& sender) {
  const auto self = identify(sender.member);
  if (self && sender.generation != generation_) return std::unexpected(Code::illegal_generation);
  return self;
}

Group::Member* Group::find_instance(const std::string& instance) {
  if (instance.empty()) return nullptr;
  for (Member& member : members_ | std::views::values) {
    if (member.name.instance == instance) return &member;
  }
  return nullptr;
}

void Group::remove(Instant now, Member& member) {
  member.answer_join(now, {Code::unknown_member_id});
  member.answer_sync(now, {Code::unknown_member_id});
  members_.erase(members_.find(member.name.id));
}

Synced Group::synced(const Member& member) const {
  return {Code::none, protocol_type_, protocol_, member.assignment};
}

std::vector<MemberDescription> Group::describe_members() const {
  std::vector<MemberDescription> described;
  for (const Member& member : members_ | std::views::values) {
    const Protocol* protocol = member.find(protocol_);
    described.emplace_back(member.name, member.profile.client_id, member.profile.client_host,
                           protocol ? protocol->metadata : Bytes(), member.assignment);
  }
  return described;
}

Description Group::describe() const {
  Description description{phase_, protocol_type_, protocol_, describe_members()};
  if (phase_ == Phase::stable) return description;
  description.protocol.clear();
  for (MemberDescription& member : description.members) member.metadata = member.assignment = {};
  return description;
}

std::optional<TopicNames> Group::subscriptions() const {
  TopicNames all;
  for (const Member& member : members_ | std::views::values) {
    auto topics = subscribed_topics(member.profile.protocols.front().metadata);
    if (!topics || protocol_type_ != consumer_protocol_type) return std::nullopt;
    all.merge(*topics);
  }
  return all;
}

}  // namespace weir::groups
