#include "groups/scene.hpp"

#include <fmt/ranges.h>

#include <ranges>
#include <sstream>

namespace weir::groups {

namespace {

const std::map<Code, std::string> code_names = {
    {Code::coordinator_not_available, "unavailable"},
    {Code::coordinator_load_in_progress, "try again"},
    {Code::fenced_member_epoch, "fenced epoch"},
    {Code::invalid_regular_expression, "bad pattern"},
    {Code::stale_member_epoch, "stale epoch"},
    {Code::unreleased_instance_id, "instance in use"},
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

void FakeDirectory::set(const std::string& name, int32_t partition_count) {
  StreamHandle& stream = streams_[name];
  const StreamId id = stream ? stream->id : StreamId(++last_id_);
  stream = std::make_shared<catalog::Stream>(
      catalog::Stream{.id = id, .name = name, .segments = {{PartitionId(0), partition_count}}});
  ++version_;
}

void FakeDirectory::drop(const std::string& name) {
  streams_.erase(name);
  ++version_;
}

StreamHandle FakeDirectory::find(TenantId, ByteView name) const {
  const auto found = streams_.find(name);
  return found == streams_.end() ? nullptr : found->second;
}

StreamHandle FakeDirectory::find(TenantId, StreamId id) const {
  for (const StreamHandle& stream : streams_ | std::views::values) {
    if (stream->id == id) return stream;
  }
  return nullptr;
}

std::vector<StreamHandle> FakeDirectory::list(TenantId, ByteView prefix) const {
  std::vector<StreamHandle> listed;
  for (const auto& [name, stream] : streams_) {
    if (name.starts_with(prefix)) listed.push_back(stream);
  }
  return listed;
}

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
    const auto given = ConsumerProtocol{directory, key.tenant}.read_assignment(synced.assignment);
    hear(client, synced.code, given ? print(given->partitions) : synced.assignment);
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

std::string Scene::beat(const std::string& client, const std::string& owned) {
  Sender& sender = clients[client];
  sender = {{client, sender.member.instance}, std::max(sender.generation, joining_epoch), true};
  beating.owned = parse(owned);
  return beat_with_epoch(client, sender.generation);
}

std::string Scene::beat_with_epoch(const std::string& client, Generation epoch) {
  Beat request = beating;
  request.sender = {clients[client].member, epoch};
  coordinator->beat(now, key, std::move(request), [this, client](const BeatReply& reply) {
    if (reply.refusal.code == Code::none) clients[client].generation = reply.epoch;
    hear(client, reply.refusal.code,
         fmt::format("{}{}", reply.epoch, reply.assignment ? " " + print(*reply.assignment) : ""));
  });
  return heard();
}

std::string Scene::commit(const std::string& client, int64_t offset, uint64_t stream,
                          int32_t partition) {
  coordinator->commit(now, key, clients[client],
                      {{{StreamId(stream), PartitionId(partition)}, {Offset(offset)}}},
                      [this, client](Code code) { hear(client, code); });
  return heard();
}

std::string Scene::commit_in_transaction(const std::string& client, int64_t producer,
                                         int64_t offset) {
  coordinator->commit_in_transaction(now, key, clients[client], ProducerId(producer),
                                     ProducerEpoch(3), {{{StreamId(1)}, {Offset(offset)}}},
                                     [this, client](Code code) { hear(client, code); });
  return heard();
}

std::string Scene::end_transaction(int64_t producer, bool commits) {
  coordinator->end_transaction(key, ProducerId(producer), commits,
                               [this](Code code) { hear("end", code); });
  return heard();
}

std::string Scene::fetch(const std::string& client, bool requires_stable) {
  coordinator->fetch(
      key, clients[client], {{{StreamId(1)}}}, requires_stable,
      [this, client](const FetchedOffsets& fetched) {
        const std::string absence = fetched.unstable.empty() ? "none" : "unstable";
        hear(client, fetched.code,
             fetched.offsets.empty() ? absence : fmt::to_string(fetched.offsets[0].second.offset));
      });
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
  coordinator.emplace(directory, memory, ++runs_);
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

Partitions Scene::parse(const std::string& partitions) const {
  Partitions parsed;
  std::istringstream words(partitions);
  for (std::string word; words >> word;) {
    parsed.emplace_back(directory.find(key.tenant, word.substr(0, word.size() - 1))->id,
                        PartitionId(word.back() - '0'));
  }
  return parsed;
}

std::string Scene::print(const Partitions& partitions) const {
  std::vector<std::string> words;
  for (const auto& [stream, partition] : partitions) {
    words.push_back(fmt::format("{}{}", directory.find(key.tenant, stream)->name, partition));
  }
  return fmt::format("[{}]", fmt::join(words, " "));
}

void Scene::hear(const std::string& client, Code code, const std::string& success) {
  heard_.insert(client + ": " + (code == Code::none ? success : code_names.at(code)));
}

std::string Scene::heard() { return fmt::to_string(fmt::join(std::exchange(heard_, {}), "; ")); }

}  // namespace weir::groups
