// The first half of a rebalance: who is in the next generation.

#include <algorithm>
#include <ranges>

#include "groups/group.hpp"

namespace weir::groups {

namespace {

constexpr size_t max_protocols = 64;
constexpr size_t member_overhead_bytes = 200;

}  // namespace

size_t Group::size_of(const MemberName& name, const Profile& profile) {
  size_t bytes = member_overhead_bytes + name.instance.size() + profile.client_id.size();
  for (const auto& [protocol, metadata] : profile.protocols) {
    bytes += sizeof(Protocol) + protocol.size() + metadata.size();
  }
  return bytes;
}

Code Group::check_profile(const Profile& profile) {
  const Milliseconds session_timeout(profile.session_timeout_ms);
  if (session_timeout < min_session_timeout || session_timeout > max_session_timeout) {
    return Code::invalid_session_timeout;
  }
  if (profile.protocols.size() > max_protocols) return Code::inconsistent_group_protocol;
  std::set<ByteView> names;
  for (const Protocol& protocol : profile.protocols) names.insert(protocol.name);
  return names.size() == profile.protocols.size() ? Code::none : Code::inconsistent_group_protocol;
}

void Group::join(Instant now, Join request, std::string fresh_id, bool may_grow,
                 Callback<Joined> reply) {
  MemberName& name = request.member;
  const bool is_promised = name.instance.empty() && promised_ids_.contains(name.id);
  std::expected<Member*, Code> self = find_instance(name.instance);
  if (!name.id.empty() && !is_promised) self = identify(name);
  const Code code = self ? check_join(request, *self, may_grow) : self.error();
  if (code != Code::none) return reply({code, name.id});

  if (!name.id.empty()) {
    if (*self) return rejoin(now, **self, std::move(request), std::move(reply));
    promised_ids_.erase(name.id);
    return add(now, std::move(request), std::move(reply));
  }
  name.id = std::move(fresh_id);
  if (*self) return replace(now, **self, std::move(request), std::move(reply));
  if (!request.takes_id_first || !name.instance.empty()) {
    return add(now, std::move(request), std::move(reply));
  }
  promised_ids_[name.id] = now + Milliseconds(request.profile.session_timeout_ms);
  reply({Code::member_id_required, name.id});
}

Code Group::check_join(const Join& request, const Member* self, bool may_grow) const {
  const Profile& profile = request.profile;
  if (const Code code = check_profile(profile); code != Code::none) return code;
  const size_t others = members_.size() - (self ? 1 : 0);
  if (request.protocol_type.empty() || (others > 0 && request.protocol_type != protocol_type_)) {
    return Code::inconsistent_group_protocol;
  }
  auto support = count_support(self);
  const auto is_shared = [&](const Protocol& protocol) { return support[protocol.name] == others; };
  if (!std::ranges::any_of(profile.protocols, is_shared)) return Code::inconsistent_group_protocol;

  const size_t own_bytes = size_of(request.member, profile);
  size_t bytes = own_bytes;
  for (const Member& member : members_ | std::views::values) {
    if (&member != self) bytes += size_of(member.name, member.profile);
  }
  const size_t promises = promised_ids_.size() - promised_ids_.count(request.member.id);
  const bool is_full = bytes > max_bytes || (!self && others + promises >= max_members);
  // A subscription carries what the member owns, so it varies a little from join to join.
  const bool grows = !self || own_bytes > size_of(self->name, self->profile) + kib;
  return is_full || (grows && !may_grow) ? Code::group_max_size_reached : Code::none;
}

std::map<ByteView, size_t> Group::count_support(const Member* except) const {
  std::map<ByteView, size_t> support;
  for (const Member& member : members_ | std::views::values) {
    if (&member == except) continue;
    for (const Protocol& protocol : member.profile.protocols) ++support[protocol.name];
  }
  return support;
}

void Group::add(Instant now, Join request, Callback<Joined> reply) {
  if (phase_ == Phase::empty || gathering_until_) gathering_until_ = now + gathering_time;
  Member& member = members_[request.member.id];
  member.name = request.member;
  await_generation(now, member, std::move(request), std::move(reply));
}

void Group::rejoin(Instant now, Member& member, Join request, Callback<Joined> reply) {
  // A repeat means that the reply was lost, except from the leader of a stable group, which joins
  // again in order to assign anew.
  const bool is_repeat = member.profile.protocols == request.profile.protocols &&
                         request.protocol_type == protocol_type_;
  const bool wants_to_assign = phase_ == Phase::stable && member.name.id == leader_;
  if (phase_ == Phase::joining || !is_repeat || wants_to_assign) {
    return await_generation(now, member, std::move(request), std::move(reply));
  }
  member.last_heard = now;
  reply(joined(member));
}

void Group::replace(Instant now, Member& member, Join request, Callback<Joined> reply) {
  const std::string old_id = member.name.id;
  member.answer_join(now, {Code::fenced_instance_id, old_id});
  member.answer_sync(now, {Code::fenced_instance_id});
  auto node = members_.extract(old_id);
  node.key() = member.name.id = request.member.id;
  members_.insert(std::move(node));
  if (leader_ == old_id) leader_ = member.name.id;

  const auto offered = std::ranges::find(request.profile.protocols, protocol_, &Protocol::name);
  const bool assignment_holds =
      phase_ == Phase::stable && request.protocol_type == protocol_type_ &&
      offered != request.profile.protocols.end() &&
      (protocol_type_ != consumer_protocol_type ||
       subscribed_topics(offered->metadata) == subscribed_topics(member.find(protocol_)->metadata));
  if (!assignment_holds) return await_generation(now, member, std::move(request), std::move(reply));

  member.profile = std::move(request.profile);
  member.joining = std::move(reply);
  Joined& answer = member.reply_once_saved.emplace(joined(member));
  if (leader_ == member.name.id) {
    answer.skip_assignment = request.can_skip_assignment;
    // A client that knew it led would assign, and a stable group would ignore it.
    if (!answer.skip_assignment) {
      answer.leader = old_id;
      answer.members.clear();
    }
  }
  save();
}

void Group::await_generation(Instant now, Member& member, Join request, Callback<Joined> reply) {
  member.answer_join(now, {Code::rebalance_in_progress, member.name.id});
  member.profile = std::move(request.profile);
  member.joining = std::move(reply);
  protocol_type_ = std::move(request.protocol_type);
  start_rebalance(now);
}

void Group::start_rebalance(Instant now) {
  if (phase_ != Phase::joining) {
    phase_ = Phase::joining;
    phase_deadline_ = now + rebalance_timeout();
    for (Member& member : members_ | std::views::values) {
      member.answer_sync(now, {Code::rebalance_in_progress});
      member.reply_once_saved.reset();
    }
  }
  finish_joining_if_due(now);
}

void Group::finish_joining_if_due(Instant now) {
  const auto has_joined = [](const auto& entry) { return entry.second.joining != nullptr; };
  if (gathering_until_ && now >= *gathering_until_) gathering_until_.reset();
  if (now >= phase_deadline_) {
    // A static member keeps its place, and its partitions, until its session ends.
    std::erase_if(members_, [&](const auto& entry) {
      return !has_joined(entry) && entry.second.name.instance.empty();
    });
    if (!members_.empty() && std::ranges::none_of(members_, has_joined)) {
      phase_deadline_ = now + rebalance_timeout();
      return;
    }
  } else if (!members_.empty() &&
             (gathering_until_ || !std::ranges::all_of(members_, has_joined))) {
    return;
  }
  start_generation(now);
}

void Group::start_generation(Instant now) {
  generation_ = generation_ == Generation::max() ? Generation(1) : generation_ + 1;
  gathering_until_.reset();
  if (members_.empty()) {
    phase_ = Phase::empty;
    protocol_.clear();
    leader_.clear();
    return save();
  }
  phase_ = Phase::syncing;
  phase_deadline_ = now + rebalance_timeout();
  is_assigned_ = false;
  protocol_ = elect_protocol();
  auto leader = members_.find(leader_);
  if (leader == members_.end() || !leader->second.joining) {
    leader = std::ranges::find_if(members_, [](auto& entry) { return !!entry.second.joining; });
  }
  leader_ = leader->first;
  for (Member& member : members_ | std::views::values) {
    member.assignment = Bytes();
    member.answer_join(now, joined(member));
  }
}

/// Each member votes for the first of its protocols that all support. `check_join` ensures one.
std::string Group::elect_protocol() const {
  auto support = count_support(nullptr);
  std::map<ByteView, size_t> votes;
  for (const Member& member : members_ | std::views::values) {
    const auto choice = std::ranges::find_if(
        member.profile.protocols,
        [&](const Protocol& offered) { return support[offered.name] == members_.size(); });
    WEIR_ASSERT(choice != member.profile.protocols.end());
    ++votes[choice->name];
  }
  return std::string(
      std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first);
}

Milliseconds Group::rebalance_timeout() const {
  Milliseconds longest = min_session_timeout;
  for (const Member& member : members_ | std::views::values) {
    longest = std::max(longest, Milliseconds(member.profile.rebalance_timeout_ms));
  }
  return std::min(longest, max_rebalance_timeout);
}

Joined Group::joined(const Member& member) const {
  Joined answer{Code::none, member.name.id, generation_, protocol_type_, protocol_, leader_};
  if (member.name.id == leader_) answer.members = describe_members();
  return answer;
}

size_t Group::memory_bytes() const {
  size_t bytes = protocol_type_.size() + promised_ids_.size() * member_overhead_bytes;
  for (const Member& member : members_ | std::views::values) {
    bytes += sizeof member + size_of(member.name, member.profile) + member.assignment.size();
  }
  return bytes;
}

}  // namespace weir::groups
