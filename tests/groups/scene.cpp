#include "groups/scene.hpp"

#include <fmt/ranges.h>

namespace weir::groups {

namespace {

const std::map<Code, std::string> code_names = {
    {Code::coordinator_not_available, "unavailable"},
    {Code::fenced_instance_id, "fenced"},
    {Code::group_id_not_found, "no such group"},
    {Code::group_max_size_reached, "group full"},
    {Code::illegal_generation, "old generation"},
    {Code::inconsistent_group_protocol, "no common protocol"},
    {Code::invalid_commit_offset_size, "no room"},
    {Code::invalid_session_timeout, "bad time-out"},
    {Code::member_id_required, "take this id"},
    {Code::non_empty_group, "not empty"},
    {Code::rebalance_in_progress, "rejoin"},
    {Code::unknown_member_id, "unknown member"},
};

std::string client_of(const std::string& id) { return id.substr(0, id.find('-')); }

}  // namespace

std::string Scene::join(const std::string& client) {
  Join request = joining;
  request.member = clients[client].member;
  request.profile.client_id = client;
  coordinator->join(now, key, std::move(request), [this, client](const Joined& joined) {
    clients[client].member.id = joined.member_id;
    clients[client].generation = joined.generation;
    std::string text = fmt::format("{} {}", joined.protocol, joined.generation);
    if (joined.leader == joined.member_id) text += joined.skip_assignment ? " keeps" : " leads";
    for (const MemberDescription& member : joined.members) text += " " + client_of(member.name.id);
    hear(client, joined.code, text);
  });
  return heard();
}

std::string Scene::sync(const std::string& client) {
  Sync request{clients[client]};
  for (const auto& [name, sender] : clients) {
    request.assignments.emplace_back(sender.member.id, "for " + name);
  }
  coordinator->sync(now, key, std::move(request), [this, client](const Synced& synced) {
    hear(client, synced.code, synced.assignment);
  });
  return heard();
}

std::string Scene::heartbeat(const std::string& client) {
  hear(client, coordinator->heartbeat(now, key, clients[client]));
  return heard();
}

std::string Scene::leave(const std::string& client) {
  const Code code = coordinator->leave(now, key, clients[client].member);
  coordinator->after_writes([this, client, code] { hear(client, code); });
  return heard();
}

std::string Scene::commit(const std::string& client, int64_t offset, uint64_t stream) {
  coordinator->commit(now, key, clients[client], {{{StreamId(stream)}, {Offset(offset)}}},
                      [this, client](Code code) { hear(client, code); });
  return heard();
}

std::string Scene::erase() {
  coordinator->erase(key, [this](Code code) { hear("admin", code); });
  return heard();
}

std::string Scene::pass(Duration time) {
  const Instant end = now + time;
  while (coordinator->deadline() <= end) coordinator->expire(now = coordinator->deadline());
  now = end;
  return heard();
}

std::string Scene::store(const Status& outcome) {
  for (const Coordinator::Write& write : coordinator->take_writes()) {
    if (outcome) disk.insert(disk.end(), write.begin(), write.end());
    coordinator->written(now, outcome);
  }
  return heard();
}

void Scene::restart() {
  coordinator.emplace(memory, ++runs_);
  for (const auto& change : disk) ASSERT_TRUE(coordinator->load(change.key, change.value));
  coordinator->start(now);
}

void Scene::form(std::initializer_list<std::string> names) {
  for (const std::string& name : names) join(name);
  pass(Group::gathering_time);
  for (const std::string& name : names) sync(name);
  store();
  ASSERT_EQ(coordinator->describe(key)->phase, Phase::stable);
}

std::string Scene::offsets() {
  std::vector<std::string> listed;
  for (const auto& [partition, committed] : coordinator->offsets(key, std::nullopt)) {
    listed.push_back(fmt::format("{}:{}", partition.stream, committed.offset));
  }
  return fmt::to_string(fmt::join(listed, " "));
}

void Scene::hear(const std::string& client, Code code, const std::string& success) {
  heard_.insert(client + ": " + (code == Code::none ? success : code_names.at(code)));
}

std::string Scene::heard() { return fmt::to_string(fmt::join(std::exchange(heard_, {}), "; ")); }

}  // namespace weir::groups
