#include "groups/coordinator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/encoding.hpp"

namespace weir::groups {

namespace {

constexpr size_t max_name_bytes = 1 * kib;
constexpr size_t max_commit_bytes = 6 * mib;
constexpr size_t offset_overhead_bytes = 100;
constexpr size_t erasures_per_write = 1000;

bool is_valid(const GroupKey& key) {
  return !key.name.empty() && key.name.size() <= max_name_bytes;
}

size_t size_of(const Committed& committed) {
  return offset_overhead_bytes + committed.metadata.size();
}

}  // namespace

void Coordinator::Entry::apply(Record record) {
  if (auto* change = std::get_if<GroupRecord>(&record)) {
    stored = std::move(change->value);
    stored_bytes = stored ? encode(*stored).size() : 0;
    if (stored) return;
    offsets.clear();
    offset_bytes = 0;
    return;
  }
  auto& [partition, value] = std::get<OffsetRecord>(record);
  if (const auto old = offsets.extract(partition)) offset_bytes -= size_of(old.mapped());
  if (!value) return;
  offset_bytes += size_of(*value);
  offsets.emplace(partition, std::move(*value));
}

bool Coordinator::Entry::holds_for_certain(const Offsets& given) const {
  const auto is_held = [this](const auto& offset) {
    const auto held = offsets.find(offset.first);
    return held != offsets.end() && held->second == offset.second;
  };
  return writes_under_way == 0 && !is_in_doubt && std::ranges::all_of(given, is_held);
}

Status Coordinator::load(ByteView key, std::optional<ByteView> value) {
  WEIR_LET(decoded, decode_record(key, value));
  const Place place = entries_.try_emplace(std::move(decoded.first)).first;
  place->second.apply(std::move(decoded.second));
  if (!place->second.stored && place->second.offsets.empty()) entries_.erase(place);
  return {};
}

void Coordinator::start(Instant now) {
  for (Place place = entries_.begin(); place != entries_.end();) {
    if (Entry& entry = place->second; entry.stored) entry.group = Group(*entry.stored, now);
    settle(now, place++);
  }
}

Coordinator::Write Coordinator::snapshot() const {
  Write changes;
  for (const auto& [key, entry] : entries_) {
    if (entry.stored) changes.push_back(encode_record(key, GroupRecord{entry.stored}));
    for (const auto& [partition, committed] : entry.offsets) {
      changes.push_back(encode_record(key, OffsetRecord{partition, committed}));
    }
  }
  return changes;
}

void Coordinator::join(Instant now, const GroupKey& key, Join request, Callback<Joined> reply) {
  if (!is_valid(key)) return reply({Code::invalid_group_id});
  // Clients must be able to send the id back, which they may not if it is long or is not text.
  const ByteView client = request.profile.client_id;
  const bool is_plain = client.size() <= 64 && std::ranges::all_of(client, [](char letter) {
                          return letter >= ' ' && letter <= '~';
                        });
  std::string id = fmt::format("{}-{:016x}-{}", is_plain ? client : "member", seed_, ++joins_);
  const Place place = entries_.try_emplace(key).first;
  place->second.group.join(now, std::move(request), std::move(id), may_grow(), std::move(reply));
  settle(now, place);
}

void Coordinator::sync(Instant now, const GroupKey& key, Sync request, Callback<Synced> reply) {
  const Place place = entries_.find(key);
  if (place == entries_.end()) return reply({Code::unknown_member_id});
  place->second.group.sync(now, std::move(request), std::move(reply));
  settle(now, place);
}

Code Coordinator::heartbeat(Instant now, const GroupKey& key, const Sender& sender) {
  // A heartbeat only puts a deadline off, which `expire` finds out when the old one comes.
  const Place place = entries_.find(key);
  return place == entries_.end() ? Code::unknown_member_id
                                 : place->second.group.heartbeat(now, sender);
}

Code Coordinator::leave(Instant now, const GroupKey& key, const MemberName& name) {
  const Place place = entries_.find(key);
  if (place == entries_.end()) return Code::unknown_member_id;
  const Code code = place->second.group.leave(now, name);
  if (code == Code::none) settle(now, place);
  return code;
}

void Coordinator::after_writes(Job done) {
  if (pending_.empty()) return done();
  pending_.back().afterwards.push_back(std::move(done));
}

void Coordinator::commit(Instant now, const GroupKey& key, const Sender& sender, Offsets offsets,
                         Callback<Code> reply) {
  if (!is_valid(key)) return reply(Code::invalid_group_id);
  const auto [place, is_new] = entries_.try_emplace(key);
  Entry& entry = place->second;
  Code code = entry.group.check_commit(now, sender);
  if (is_new && code != Code::none) code = Code::illegal_generation;
  // Idle consumers repeat their offsets every few seconds, and each write takes disk for good.
  if (entry.holds_for_certain(offsets)) offsets.clear();

  constexpr size_t record_overhead_bytes = 56;
  size_t bytes = 0;
  bool grows = false;
  std::vector<Record> records;
  for (auto& [partition, committed] : offsets) {
    bytes += record_overhead_bytes + key.name.size() + committed.metadata.size();
    const auto old = entry.offsets.find(partition);
    grows |= old == entry.offsets.end() || size_of(old->second) < size_of(committed);
    records.emplace_back(OffsetRecord{partition, std::move(committed)});
  }
  if (code == Code::none && (bytes > max_commit_bytes || (grows && !may_grow()))) {
    code = Code::invalid_commit_offset_size;
  }
  if (code == Code::none && !records.empty()) {
    return store(place, std::move(records), std::move(reply));
  }
  if (is_new) entries_.erase(place);
  reply(code);
}

Offsets Coordinator::offsets(const GroupKey& key,
                             const std::optional<std::vector<StreamPartition>>& wanted) const {
  const auto place = entries_.find(key);
  if (place == entries_.end()) return {};
  const auto& all = place->second.offsets;
  if (!wanted) return {all.begin(), all.end()};
  Offsets found;
  for (const StreamPartition& partition : *wanted) {
    if (const auto offset = all.find(partition); offset != all.end()) found.emplace_back(*offset);
  }
  return found;
}

std::expected<TopicNames, Code> Coordinator::subscriptions(const GroupKey& key) const {
  const auto place = entries_.find(key);
  if (place == entries_.end()) return std::unexpected(Code::group_id_not_found);
  auto topics = place->second.group.subscriptions();
  if (!topics) return std::unexpected(Code::non_empty_group);
  return std::move(*topics);
}

void Coordinator::erase_offsets(const GroupKey& key, const std::vector<StreamPartition>& partitions,
                                Callback<Code> reply) {
  const Place place = entries_.find(key);
  if (place == entries_.end()) return reply(Code::group_id_not_found);
  if (partitions.empty()) return reply(Code::none);
  std::vector<Record> records;
  records.reserve(partitions.size());
  for (const StreamPartition& partition : partitions) records.emplace_back(OffsetRecord{partition});
  store(place, std::move(records), std::move(reply));
}

void Coordinator::erase_offsets_if(const std::function<bool(TenantId, StreamId)>& is_deleted) {
  for (const auto& [key, entry] : entries_) {
    std::vector<StreamPartition> dead;
    const auto erase_dead = [&] { erase_offsets(key, std::exchange(dead, {}), [](Code) {}); };
    for (auto next = entry.offsets.begin(); next != entry.offsets.end();) {
      const StreamId stream = next->first.stream;
      const auto end = entry.offsets.upper_bound({stream, PartitionId::max()});
      for (next = is_deleted(key.tenant, stream) ? next : end; next != end; ++next) {
        dead.push_back(next->first);
        if (dead.size() == erasures_per_write) erase_dead();
      }
    }
    if (!dead.empty()) erase_dead();
  }
}

std::optional<Description> Coordinator::describe(const GroupKey& key) const {
  const auto place = entries_.find(key);
  if (place == entries_.end()) return std::nullopt;
  return place->second.group.describe();
}

std::vector<Listing> Coordinator::list(TenantId tenant) const {
  std::vector<Listing> listed;
  for (auto place = entries_.lower_bound({tenant});
       place != entries_.end() && place->first.tenant == tenant; ++place) {
    const Group& group = place->second.group;
    listed.emplace_back(place->first.name, group.phase(), group.protocol_type());
  }
  return listed;
}

void Coordinator::erase(const GroupKey& key, Callback<Code> reply) {
  const Place place = entries_.find(key);
  if (place == entries_.end()) return reply(Code::group_id_not_found);
  if (place->second.group.phase() != Phase::empty) return reply(Code::non_empty_group);
  store(place, {GroupRecord()}, std::move(reply));
}

void Coordinator::store(Place place, std::vector<Record> records, Callback<Code> reply) {
  Write& write = writes_.emplace_back();
  for (const Record& record : records) write.push_back(encode_record(place->first, record));
  ++place->second.writes_under_way;
  pending_.emplace_back(place, std::move(records), std::move(reply));
}

void Coordinator::written(Instant now, const Status& status) {
  auto [place, records, reply, afterwards] = std::move(pending_.front());
  pending_.pop_front();
  Entry& entry = place->second;
  --entry.writes_under_way;
  if (status) {
    for (Record& record : records) entry.apply(std::move(record));
  } else if (status.error().code == ErrorCode::outcome_unknown) {
    entry.is_in_doubt = true;
  }
  if (!reply) {
    entry.group.saved(now, status.has_value());
  } else if (status) {
    reply(Code::none);
  } else {
    const bool is_too_large = status.error().code == ErrorCode::batch_too_large;
    reply(is_too_large ? Code::invalid_commit_offset_size : Code::coordinator_not_available);
  }
  for (Job& job : afterwards) job();
  settle(now, place);
}

void Coordinator::expire(Instant now) {
  while (deadline() <= now) {
    const Place place = entries_.find(*deadlines_.begin()->second);
    if (place->second.is_unused()) {
      store(place, {GroupRecord()}, [](Code) {});
    } else {
      place->second.group.expire(now);
    }
    settle(now, place);
  }
}

Instant Coordinator::deadline() const {
  return deadlines_.empty() ? Instant::max() : deadlines_.begin()->first;
}

void Coordinator::settle(Instant now, Place place) {
  auto& [key, entry] = *place;
  if (auto unsaved = entry.group.take_unsaved()) {
    store(place, {GroupRecord{std::move(unsaved)}}, nullptr);
  }
  deadlines_.erase({entry.deadline, &key});
  if (entry.is_unused() && !entry.stored) {
    entries_.erase(place);
    return;
  }
  entry.deadline = entry.is_unused() ? now + unused_group_lifetime : entry.group.deadline();
  if (entry.deadline != Instant::max()) deadlines_.emplace(entry.deadline, &key);
  entry.memory = memory_.overdraw(sizeof *place + key.name.size() + entry.group.memory_bytes() +
                                  entry.stored_bytes + entry.offset_bytes);
}

}  // namespace weir::groups
