// Classic members of a consumer group. Each believes that it is a follower: it joins whenever it
// has something to give up or to gain, and its sync returns what the server assigned.

#include <algorithm>
#include <ranges>

#include "groups/assigned_group.hpp"
#include "groups/group.hpp"

namespace weir::groups {

namespace {

/// These may put data into an assignment, but no member needs it.
bool is_stock_assignor(ByteView name) {
  return name == "range" || name == "roundrobin" || name == "sticky" ||
         name == "cooperative-sticky";
}

bool offers(const Profile& profile, ByteView protocol) {
  return std::ranges::contains(profile.protocols, protocol, &Protocol::name);
}

}  // namespace

std::optional<Refusal> AssignedGroup::adopt(Instant now, const StoredGroup& classic) {
  Refusal foreign{
      Code::group_id_not_found,
      "the classic group of this name cannot become a consumer group, because its members are not "
      "consumers or use an assignor of their own; stop them first"};
  if (classic.protocol_type != consumer_protocol_type) return foreign;
  std::map<StreamPartition, std::pair<Member*, bool>> holders;
  for (const auto& [name, profile, assignment] : classic.members) {
    const ByteView metadata =
        std::ranges::find(profile.protocols, classic.protocol, &Protocol::name)->metadata;
    const auto topics = subscribed_topics(metadata);
    const auto owned = protocol().read_owned(metadata);
    const auto given = protocol().read_assignment(assignment);
    if (!topics || !owned || !given ||
        (given->has_user_data && !is_stock_assignor(classic.protocol)))
      return foreign;
    const auto seat =
        admit(members_.end(), name, {{}, profile, {{topics->begin(), topics->end()}}}, true);
    if (!seat) return seat.error();
    Member& member = (*seat)->second;
    member.epoch = classic.generation;
    keep_alive(now, member);
    // A cooperative member may still be reading what its last assignment took from it.
    for (const StreamPartition partition : *owned) holders.try_emplace(partition, &member, true);
    for (const StreamPartition partition : given->partitions) holders[partition] = {&member, false};
  }
  for (const auto& [partition, holder] : holders) {
    const auto [member, is_revoked] = holder;
    member->tenures.emplace_back(partition, classic.generation, is_revoked);
    if (is_revoked) continue;
    member->target.push_back(partition);
    ++target_count_;
  }
  epoch_ = assignment_epoch_ = classic.generation;
  return std::nullopt;
}

/// The first of the profile's protocols that all the classic members offer.
std::optional<ByteView> AssignedGroup::shared_protocol(const Profile& profile,
                                                       const Member* except) const {
  for (const Protocol& protocol : profile.protocols) {
    const auto agrees = [&](const Member& member) {
      return &member == except || !member.is_classic() || offers(member.profile, protocol.name);
    };
    if (std::ranges::all_of(members_ | std::views::values, agrees)) return protocol.name;
  }
  return std::nullopt;
}

Joined AssignedGroup::join(Instant now, Join request, std::string fresh_id, bool may_grow) {
  MemberName& name = request.member;
  const Profile& profile = request.profile;
  if (const Code code = Group::check_profile(profile); code != Code::none) return {code, name.id};
  const bool has_id = !name.id.empty();
  if (!has_id) name.id = std::move(fresh_id);
  auto seat = has_id && !name.instance.empty() ? identify(name) : find_place(name, true);
  if (!seat) return {seat.error().code, name.id};

  const bool is_consumer =
      request.protocol_type == consumer_protocol_type &&
      shared_protocol(profile, *seat == members_.end() ? nullptr : &(*seat)->second);
  const ByteView metadata = is_consumer ? ByteView(profile.protocols.front().metadata) : ByteView();
  const auto topics = subscribed_topics(metadata);
  const auto owned = protocol().read_owned(metadata);
  if (!topics || !owned) return {Code::inconsistent_group_protocol};
  if (!has_id && request.takes_id_first && name.instance.empty())
    return {Code::member_id_required, name.id};
  seat = admit(*seat, name, {{}, profile, {{topics->begin(), topics->end()}}}, may_grow);
  if (!seat) return {seat.error().code, name.id};

  Member& member = (*seat)->second;
  if (!member.is_revoking()) member.rebalance_end = Instant::max();
  follow_catalog(may_grow);
  retarget_if_due(now);
  reconcile(now, *seat, owned);
  keep_alive(now, member);
  return {Code::none, name.id, member.epoch, request.protocol_type, profile.protocols.front().name};
}

auto AssignedGroup::find_classic(const Sender& sender) -> std::expected<Seat, Code> {
  const auto seat = identify(sender.member);
  if (!seat) return std::unexpected(seat.error().code);
  if (!(*seat)->second.is_classic()) return std::unexpected(Code::unknown_member_id);
  if ((*seat)->second.epoch != sender.generation) return std::unexpected(Code::illegal_generation);
  return *seat;
}

Synced AssignedGroup::sync(Instant now, const Sync& request) {
  const auto seat = find_classic(request.sender);
  if (!seat) return {seat.error()};
  Member& member = (*seat)->second;
  const std::string& name = member.profile.protocols.front().name;
  const std::string type(consumer_protocol_type);
  if (request.protocol_type.value_or(type) != type || request.protocol.value_or(name) != name) {
    return {Code::inconsistent_group_protocol};
  }
  keep_alive(now, member);
  if (member.epoch < assignment_epoch_ && !member.is_revoking()) {
    start_rebalance_timer(now, member);
    return {Code::rebalance_in_progress};
  }
  return {Code::none, type, name, protocol().write_assignment(member.assigned())};
}

Code AssignedGroup::heartbeat(Instant now, const Sender& sender, bool may_grow) {
  const auto seat = find_classic(sender);
  if (!seat) return seat.error();
  Member& member = (*seat)->second;
  keep_alive(now, member);
  follow_catalog(may_grow);
  retarget_if_due(now);
  // Joining costs an eager member all of its partitions, so it waits until it can get the rest.
  const auto is_available = [&](StreamPartition partition) {
    return member.find(partition) || !is_taken(partition);
  };
  const bool must_join =
      member.epoch < assignment_epoch_ || member.is_revoking() ||
      (!is_at_target(member) && std::ranges::all_of(member.target, is_available));
  if (!must_join) return Code::none;
  start_rebalance_timer(now, member);
  return Code::rebalance_in_progress;
}

std::optional<StoredGroup> AssignedGroup::to_classic() const {
  if (!is_saved() || !std::ranges::all_of(members_ | std::views::values, &Member::is_classic) ||
      phase() != Phase::stable) {
    return std::nullopt;
  }
  const auto& [leader, first] = *members_.begin();
  const auto shared = shared_protocol(first.profile, nullptr);
  WEIR_ASSERT(shared);
  StoredGroup classic{epoch_, std::string(consumer_protocol_type), std::string(*shared), leader};
  for (const auto& [id, member] : members_) {
    classic.members.push_back(
        {{id, member.instance}, member.profile, protocol().write_assignment(member.assigned())});
  }
  return classic;
}

}  // namespace weir::groups
