// What the coordinator tells admin clients, SQL and retention about its groups.

#include <ranges>

#include "groups/coordinator.hpp"

namespace weir::groups {

std::optional<Description> Coordinator::describe(const GroupKey& key) const {
  const auto place = entries_.find(key);
  if (place == entries_.end() || place->second.assigned) return std::nullopt;
  return place->second.classic.describe();
}

std::optional<AssignedDescription> Coordinator::describe(const GroupKey& key,
                                                         GroupType type) const {
  const auto place = entries_.find(key);
  if (place == entries_.end() || !place->second.assigned || place->second.type() != type)
    return std::nullopt;
  return place->second.assigned->describe();
}

std::vector<Listing> Coordinator::list(TenantId tenant) const {
  std::vector<Listing> listed;
  for (auto place = entries_.lower_bound({tenant});
       place != entries_.end() && place->first.tenant == tenant; ++place) {
    const auto& [key, entry] = *place;
    const std::string protocol_type(entry.assigned ? name_of(entry.type())
                                                   : entry.classic.protocol_type());
    listed.emplace_back(key.name, entry.phase(), protocol_type, entry.type());
  }
  return listed;
}

std::expected<TopicNames, Code> Coordinator::subscriptions(const GroupKey& key) const {
  const auto place = entries_.find(key);
  if (place == entries_.end() || place->second.type() == GroupType::share)
    return std::unexpected(Code::group_id_not_found);
  const Entry& entry = place->second;
  if (!entry.assigned) {
    auto topics = entry.classic.subscriptions();
    if (!topics) return std::unexpected(Code::non_empty_group);
    return std::move(*topics);
  }
  TopicNames topics;
  for (const Source& source : entry.assigned->sources()) {
    if (const StreamHandle stream = directory_.find(key.tenant, source.stream))
      topics.insert(stream->name);
  }
  return topics;
}

Sources Coordinator::sources(const GroupKey& key, const Entry& entry) const {
  if (entry.assigned) return entry.assigned->sources();
  Sources sources;
  for (const std::string& name : entry.classic.subscriptions().value_or(TopicNames())) {
    if (const StreamHandle stream = directory_.find(key.tenant, name))
      sources.emplace_back(stream->id, stream->partition_count());
  }
  return sources;
}

std::vector<streams::Position> Coordinator::positions() const {
  std::vector<streams::Position> positions;
  for (const auto& [key, entry] : entries_) {
    if (entry.type() == GroupType::share) continue;
    std::map<StreamPartition, Offset> offsets;
    for (const auto& [partition, held] : entry.durable.offsets())
      offsets.emplace_hint(offsets.end(), partition, held.committed.offset);
    for (const auto& [stream, count] : sources(key, entry)) {
      for (int32_t index = 0; index < count; ++index)
        offsets.try_emplace({stream, PartitionId(index)});
    }
    // If the transaction aborts, the group reads these partitions again.
    for (const auto& transaction : entry.durable.transactions() | std::views::values) {
      for (const StreamPartition partition : transaction.offsets | std::views::keys)
        offsets.try_emplace(partition);
    }
    for (const auto& [where, offset] : offsets)
      positions.push_back({key.tenant, key.name, {where.stream, where.partition}, offset});
  }
  return positions;
}

std::vector<Overview> Coordinator::overview(TenantId tenant) const {
  std::vector<Overview> groups;
  for (auto place = entries_.lower_bound({tenant});
       place != entries_.end() && place->first.tenant == tenant; ++place) {
    groups.push_back(overview(place->first, place->second));
  }
  return groups;
}

Overview Coordinator::overview(const GroupKey& key, const Entry& entry) const {
  std::map<StreamPartition, PartitionOverview> rows;
  const auto add_member = [&](const std::string& id, const Partitions& partitions) {
    for (const StreamPartition partition : partitions) rows[partition].members.push_back(id);
  };
  for (const auto& [partition, held] : entry.durable.offsets())
    rows[partition].committed = held.committed.offset;
  if (entry.assigned) {
    for (const auto& member : entry.assigned->describe().members)
      add_member(member.name.id, member.assigned);
  } else if (entry.classic.protocol_type() == consumer_protocol_type) {
    const ConsumerProtocol protocol{directory_, key.tenant};
    for (const auto& member : entry.classic.describe().members) {
      if (const auto given = protocol.read_assignment(member.assignment))
        add_member(member.name.id, given->partitions);
    }
  }
  Overview group{key.name, entry.type(), entry.phase(), entry.size()};
  StreamHandle stream;
  for (auto& [where, row] : rows) {
    if (!stream || stream->id != where.stream) stream = directory_.find(key.tenant, where.stream);
    if (stream)
      group.partitions.emplace_back(stream, where.partition, row.committed, std::move(row.members));
  }
  return group;
}

}  // namespace weir::groups
