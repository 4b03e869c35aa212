// Brings members' requests to their group, and changes a group's type when they call for that.

#include <fmt/format.h>

#include <algorithm>

#include "groups/coordinator.hpp"

namespace weir::groups {

namespace {

Refusal no_such_group(GroupType type) {
  return {Code::group_id_not_found,
          fmt::format("there is no {} group of this name", name_of(type))};
}

/// Sends `answer` once the group's present state is durable, and otherwise `failure`.
template <typename Answer>
void reply_when_saved(AssignedGroup& group, Answer answer, Answer failure, Callback<Answer> reply) {
  group.when_saved([answer = std::move(answer), failure = std::move(failure),
                    reply = std::move(reply)](bool durable) mutable {
    reply(std::move(durable ? answer : failure));
  });
}

}  // namespace

std::string Coordinator::fresh_id(ByteView client) {
  // Clients must be able to send the id back, which they may not if it is long or is not text.
  const bool is_plain = client.size() <= 64 && std::ranges::all_of(client, [](char letter) {
                          return letter >= ' ' && letter <= '~';
                        });
  return fmt::format("{}-{:016x}-{}", is_plain ? client : "member", seed_, ++joins_);
}

void Coordinator::join(Instant now, const GroupKey& key, Join request, Callback<Joined> reply) {
  if (!is_valid(key)) return reply({Code::invalid_group_id});
  const Place place = entries_.try_emplace(key).first;
  if (Entry& entry = place->second; entry.assigned) {
    join_assigned(now, place, std::move(request), std::move(reply));
  } else {
    std::string id = fresh_id(request.profile.client_id);
    entry.classic.join(now, std::move(request), std::move(id), may_grow(), std::move(reply));
  }
  settle(now, place);
}

void Coordinator::join_assigned(Instant now, Place place, Join request, Callback<Joined> reply) {
  Entry& entry = place->second;
  AssignedGroup& group = *entry.assigned;
  if (group.type() == GroupType::share) return reply({Code::inconsistent_group_protocol});
  std::string id = fresh_id(request.profile.client_id);
  if (group.size() > 0) {
    Joined failure{Code::coordinator_not_available, request.member.id};
    return reply_when_saved(group, group.join(now, std::move(request), std::move(id), may_grow()),
                            std::move(failure), std::move(reply));
  }
  if (!group.is_saved()) return reply({Code::coordinator_load_in_progress, request.member.id});
  entry.classic.join(now, std::move(request), std::move(id), may_grow(), std::move(reply));
  if (!entry.classic.is_vacant()) entry.assigned.reset();
}

void Coordinator::sync(Instant now, const GroupKey& key, Sync request, Callback<Synced> reply) {
  const Place place = entries_.find(key);
  if (place == entries_.end()) return reply({Code::unknown_member_id});
  if (AssignedGroup* group = place->second.assigned.get()) {
    reply_when_saved(*group, group->sync(now, request), {Code::coordinator_not_available},
                     std::move(reply));
  } else {
    place->second.classic.sync(now, std::move(request), std::move(reply));
  }
  settle(now, place);
}

Code Coordinator::heartbeat(Instant now, const GroupKey& key, const Sender& sender) {
  const Place place = entries_.find(key);
  if (place == entries_.end()) return Code::unknown_member_id;
  Entry& entry = place->second;
  // This only puts a deadline off, which `expire` finds out when the old one comes.
  if (!entry.assigned) return entry.classic.heartbeat(now, sender);
  const Code code = entry.assigned->heartbeat(now, sender, may_grow());
  settle(now, place);
  return code;
}

Code Coordinator::leave(Instant now, const GroupKey& key, const MemberName& name) {
  const Place place = entries_.find(key);
  if (place == entries_.end() || place->second.type() == GroupType::share)
    return Code::unknown_member_id;
  Entry& entry = place->second;
  const Code code = entry.assigned ? entry.assigned->leave(name) : entry.classic.leave(now, name);
  if (code == Code::none) settle(now, place);
  return code;
}

void Coordinator::beat(Instant now, const GroupKey& key, Beat request, Callback<BeatReply> reply) {
  if (!is_valid(key)) {
    return reply({{key.name.empty() ? Code::invalid_request : Code::invalid_group_id,
                   "a group's name must have 1 to 1024 bytes"}});
  }
  if (auto refusal = AssignedGroup::check(request)) return reply({std::move(*refusal)});
  const bool joins = request.sender.generation == joining_epoch;
  if (joins && request.sender.member.id.empty())
    request.sender.member.id = fresh_id(request.client_id);

  const auto [place, is_new] = entries_.try_emplace(key);
  Entry& entry = place->second;
  BeatReply answer{no_such_group(request.type)};
  if (entry.holds > 0 && joins) {
    answer = {{Code::coordinator_load_in_progress, "the group is being deleted; try again"}};
  } else if (entry.type() == request.type) {
    answer = entry.assigned->beat(now, std::move(request), may_grow());
  } else if (joins && (is_new || (!entry.assigned && request.type == GroupType::consumer))) {
    answer = beat_in_new_group(now, place, std::move(request));
  }
  if (answer.refusal.code == Code::none) {
    reply_when_saved(*entry.assigned, std::move(answer),
                     {{Code::coordinator_not_available, "the group could not be stored"}},
                     std::move(reply));
  } else {
    reply(std::move(answer));
  }
  settle(now, place);
}

BeatReply Coordinator::beat_in_new_group(Instant now, Place place, Beat request) {
  auto& [key, entry] = *place;
  // In the middle of a rebalance, the server cannot tell who reads what.
  if (!entry.classic.is_at_rest()) {
    return {{Code::coordinator_load_in_progress,
             "the classic group of this name is rebalancing; try again"}};
  }
  auto group = std::make_unique<AssignedGroup>(key, directory_, request.type);
  if (entry.classic.size() > 0) {
    if (auto refusal = group->adopt(now, entry.classic.to_stored())) return {std::move(*refusal)};
  }
  BeatReply answer = group->beat(now, std::move(request), may_grow());
  if (answer.refusal.code == Code::none) {
    entry.assigned = std::move(group);
    entry.classic = Group();
  }
  return answer;
}

Code Coordinator::check_share_group(const GroupKey& key) const {
  const auto place = entries_.find(key);
  if (place == entries_.end() || place->second.type() != GroupType::share)
    return Code::group_id_not_found;
  return place->second.size() == 0 ? Code::none : Code::non_empty_group;
}

bool Coordinator::hold_share_group(const GroupKey& key) {
  if (check_share_group(key) != Code::none) return false;
  ++entries_.at(key).holds;
  return true;
}

void Coordinator::release_share_group(Instant now, const GroupKey& key) {
  const Place place = entries_.find(key);
  --place->second.holds;
  settle(now, place);
}

void Coordinator::create_share_group(Instant now, const GroupKey& key, Callback<Code> reply) {
  if (!is_valid(key)) return reply(Code::invalid_group_id);
  if (!entries_.contains(key) && !may_grow()) return reply(Code::group_max_size_reached);
  const auto [place, is_new] = entries_.try_emplace(key);
  auto& group = place->second.assigned;
  if (is_new) group = std::make_unique<AssignedGroup>(place->first, directory_, GroupType::share);
  if (const Code code = check_share_group(key); code != Code::none) return reply(code);
  if (place->second.holds > 0) return reply(Code::coordinator_load_in_progress);
  group->save_if_unsaved();
  reply_when_saved(*group, Code::none, Code::coordinator_not_available, std::move(reply));
  settle(now, place);
}

}  // namespace weir::groups
