// Committed offsets, and those that wait for a transaction.

#include <algorithm>
#include <ranges>

#include "groups/coordinator.hpp"

namespace weir::groups {

namespace {

constexpr size_t max_commit_bytes = 6 * mib;
constexpr size_t erasures_per_write = 1000;

/// Older producers do not say which consumer read the records, and so cannot be checked.
bool is_anonymous(const Sender& sender) {
  return sender.generation.value < 0 && sender.member.id.empty() && sender.member.instance.empty();
}

}  // namespace

bool Coordinator::Entry::holds_for_certain(const Offsets& given) const {
  const auto is_held = [this](const auto& offset) {
    const auto held = durable.offsets().find(offset.first);
    return held != durable.offsets().end() && held->second.committed == offset.second;
  };
  return is_certain() && durable.transactions().empty() && std::ranges::all_of(given, is_held);
}

void Coordinator::commit(Instant now, const GroupKey& key, const Sender& sender, Offsets offsets,
                         Callback<Code> reply) {
  commit(now, key, sender, std::nullopt, std::move(offsets), std::move(reply));
}

void Coordinator::commit_in_transaction(Instant now, const GroupKey& key, const Sender& sender,
                                        ProducerId producer, ProducerEpoch epoch, Offsets offsets,
                                        Callback<Code> reply) {
  commit(now, key, sender, Producer{producer, epoch}, std::move(offsets), std::move(reply));
}

void Coordinator::commit(Instant now, const GroupKey& key, const Sender& sender,
                         std::optional<Producer> producer, Offsets offsets, Callback<Code> reply) {
  if (!is_valid(key)) return reply(Code::invalid_group_id);
  const auto [place, is_new] = entries_.try_emplace(key);
  Entry& entry = place->second;
  Code code = Code::none;
  if (!producer || !is_anonymous(sender) || entry.type() == GroupType::share) {
    code = entry.assigned ? entry.assigned->check_commit(sender, offsets, producer.has_value())
                          : entry.classic.check_commit(now, sender, producer.has_value());
  }
  if (is_new && code != Code::none)
    code = sender.knows_epochs ? Code::group_id_not_found : Code::illegal_generation;
  // Idle consumers repeat their offsets every few seconds, and each write takes disk for good.
  if (!producer && entry.holds_for_certain(offsets)) offsets.clear();
  if (code == Code::none) code = check_room(key, entry, offsets);
  if (code != Code::none || offsets.empty()) {
    if (is_new) entries_.erase(place);
    return reply(code);
  }

  const bool has_rivals = producer || !entry.durable.transactions().empty() ||
                          entry.last_order > entry.durable.last_order();
  const uint64_t order = has_rivals ? entry.next_order() : 0;
  std::vector<Record> records;
  records.reserve(offsets.size());
  for (auto& [partition, committed] : offsets) {
    if (producer) {
      records.emplace_back(
          PendingRecord{producer->id, partition, producer->epoch, std::move(committed), order});
    } else {
      records.emplace_back(OffsetRecord{partition, std::move(committed), order});
    }
  }
  store(place, std::move(records), std::move(reply));
}

Code Coordinator::check_room(const GroupKey& key, const Entry& entry,
                             const Offsets& offsets) const {
  constexpr size_t record_overhead_bytes = 56;
  const DurableState::OffsetMap& held = entry.durable.offsets();
  size_t bytes = 0;
  bool grows = false;
  for (const auto& [partition, committed] : offsets) {
    bytes += record_overhead_bytes + key.name.size() + committed.metadata.size();
    const auto old = held.find(partition);
    grows |= old == held.end() || old->second.committed.metadata.size() < committed.metadata.size();
  }
  // Transactions go on when memory is spent, as plain commits do, but each takes more until it
  // ends.
  const bool is_overdrawn =
      !entry.durable.transactions().empty() && memory_.used_bytes() / 2 > memory_.capacity_bytes();
  return bytes > max_commit_bytes || is_overdrawn || (grows && !may_grow())
             ? Code::invalid_commit_offset_size
             : Code::none;
}

void Coordinator::end_transaction(const GroupKey& key, ProducerId producer, bool commits,
                                  Callback<Code> reply) {
  const Place place = entries_.find(key);
  if (place == entries_.end()) return reply(Code::none);
  Entry& entry = place->second;
  if (entry.is_certain() && !entry.durable.transactions().contains(producer))
    return reply(Code::none);
  ++entry.outcomes_under_way;
  store(place, {OutcomeRecord{producer, commits}}, std::move(reply));
}

std::vector<OpenTransaction> Coordinator::open_transactions() const {
  std::vector<OpenTransaction> open;
  for (const auto& [key, entry] : entries_) {
    for (const auto& [producer, transaction] : entry.durable.transactions())
      open.emplace_back(key, producer, transaction.epoch);
  }
  return open;
}

Offsets Coordinator::offsets(const GroupKey& key,
                             const std::optional<std::vector<StreamPartition>>& wanted) const {
  return read_offsets(key, wanted, false).offsets;
}

void Coordinator::fetch(const GroupKey& key, const Sender& sender,
                        std::optional<std::vector<StreamPartition>> wanted, bool requires_stable,
                        Callback<FetchedOffsets> reply) {
  const auto place = entries_.find(key);
  if (place == entries_.end()) return reply({});
  const Entry& entry = place->second;
  if (const Code code = entry.assigned ? entry.assigned->check_fetch(sender) : Code::none;
      code != Code::none)
    return reply({code});
  if (entry.outcomes_under_way == 0) return reply(read_offsets(key, wanted, requires_stable));
  after_writes(
      [this, key, wanted = std::move(wanted), requires_stable, reply = std::move(reply)]() mutable {
        reply(read_offsets(key, wanted, requires_stable));
      });
}

FetchedOffsets Coordinator::read_offsets(const GroupKey& key,
                                         const std::optional<std::vector<StreamPartition>>& wanted,
                                         bool requires_stable) const {
  const auto place = entries_.find(key);
  if (place == entries_.end()) return {};
  const DurableState& durable = place->second.durable;
  std::set<StreamPartition> unstable;
  if (requires_stable) {
    for (const auto& transaction : durable.transactions() | std::views::values) {
      for (const StreamPartition partition : transaction.offsets | std::views::keys)
        unstable.insert(partition);
    }
  }
  FetchedOffsets fetched;
  const auto add = [&](StreamPartition partition) {
    if (unstable.contains(partition)) return fetched.unstable.push_back(partition);
    const auto held = durable.offsets().find(partition);
    if (held != durable.offsets().end())
      fetched.offsets.emplace_back(partition, held->second.committed);
  };
  if (wanted) {
    std::ranges::for_each(*wanted, add);
  } else {
    std::ranges::for_each(durable.offsets() | std::views::keys, add);
  }
  return fetched;
}

void Coordinator::erase_offsets(const GroupKey& key, const std::vector<StreamPartition>& partitions,
                                Callback<Code> reply) {
  const Place place = entries_.find(key);
  if (place == entries_.end()) return reply(Code::group_id_not_found);
  const Entry& entry = place->second;
  if (entry.is_in_doubt) return reply(Code::coordinator_not_available);
  // Only an offset that exists, or is about to, gets a record, so a request cannot multiply itself.
  std::set<StreamPartition> wanted(partitions.begin(), partitions.end());
  std::vector<Record> records;
  const auto erase_if_wanted = [&](StreamPartition partition) {
    if (wanted.erase(partition) > 0) records.emplace_back(OffsetRecord{partition});
  };
  for (const StreamPartition partition : partitions) {
    if (entry.durable.offsets().contains(partition)) erase_if_wanted(partition);
  }
  for (const auto& transaction : entry.durable.transactions() | std::views::values) {
    std::ranges::for_each(transaction.offsets | std::views::keys, erase_if_wanted);
  }
  for (const Pending& write : pending_) {
    if (write.place != place) continue;
    for (const Record& record : write.records) {
      if (const auto* plain = std::get_if<OffsetRecord>(&record); plain && plain->value)
        erase_if_wanted(plain->partition);
      if (const auto* pending = std::get_if<PendingRecord>(&record))
        erase_if_wanted(pending->partition);
    }
  }
  if (records.empty()) return reply(Code::none);
  store(place, std::move(records), std::move(reply));
}

void Coordinator::erase_offsets_if(const std::function<bool(TenantId, StreamId)>& is_deleted) {
  for (Place place = entries_.begin(); place != entries_.end(); ++place) {
    const auto& [key, entry] = *place;
    const DurableState::OffsetMap& offsets = entry.durable.offsets();
    std::vector<Record> dead;
    const auto erase_dead = [&] { store(place, std::exchange(dead, {}), [](Code) {}); };
    for (auto next = offsets.begin(); next != offsets.end();) {
      const StreamId stream = next->first.stream;
      const auto end = offsets.upper_bound({stream, PartitionId::max()});
      for (next = is_deleted(key.tenant, stream) ? next : end; next != end; ++next) {
        dead.emplace_back(OffsetRecord{next->first});
        if (dead.size() == erasures_per_write) erase_dead();
      }
    }
    if (!dead.empty()) erase_dead();
  }
}

}  // namespace weir::groups
