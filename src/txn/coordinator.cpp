#include "txn/coordinator.hpp"

#include <algorithm>

namespace weir::txn {

namespace {

/// What each costs beside its name, in memory and in a snapshot.
constexpr size_t entry_bytes = 384;
constexpr size_t transaction_bytes = 256;
constexpr size_t partition_bytes = 96;
constexpr size_t group_bytes = 128;

/// After a long pause every id may be due at once.
constexpr size_t max_erasures_under_way = 256;

}  // namespace

void Coordinator::Transaction::include(const Participants& more) {
  for (const PartitionKey& partition : more.partitions) {
    if (participants.partitions.insert(partition).second) bytes += partition_bytes;
  }
  for (const std::string& group : more.groups) {
    if (participants.groups.insert(group).second) bytes += group_bytes + 2 * group.size();
  }
}

Status Coordinator::load(ByteView key, std::optional<ByteView> value) {
  WEIR_LET(decoded, decode_record(key, value));
  if (auto& [name, record] = decoded; record) {
    entries_[name].record = std::move(*record);
  } else {
    entries_.erase(name);
  }
  return {};
}

void Coordinator::start(Timestamp now, Remnants& remnants) {
  for (auto place = entries_.begin(); place != entries_.end(); ++place) {
    const Record& record = place->second.record;
    if (record.stage == Stage::ongoing) {
      include(record.began, place,
              {{record.partitions.begin(), record.partitions.end()},
               {record.groups.begin(), record.groups.end()}});
    }
    const bool is_unfinished = record.is_decided() && remnants.contains(record.ended);
    if (const auto found = remnants.extract(is_unfinished ? record.ended : record.holder)) {
      include(found.mapped().began.value_or(now), place, found.mapped().participants);
    }
    count_memory(place);
    if (is_unfinished) {
      unschedule(place);
      place->second.change = std::make_unique<Change>();
      if (auto next = remnants.extract(record.holder))
        place->second.change->next = std::move(next.mapped());
      finish(place);
    } else {
      schedule(place);
    }
  }
}

std::vector<streams::StateChange> Coordinator::snapshot() const {
  std::vector<streams::StateChange> changes;
  changes.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) {
    if (entry.is_stored()) changes.push_back(encode_record(key, entry.record));
  }
  return changes;
}

void Coordinator::include(Timestamp now, Place place, const Participants& added) {
  Entry& entry = place->second;
  if (!entry.transaction) {
    unschedule(place);
    entry.transaction = std::make_unique<Transaction>(entry.record.holder.id, now);
    transacting_.emplace(entry.transaction->producer, place);
    schedule(place);
  }
  entry.transaction->include(added);
  count_memory(place);
}

void Coordinator::begin_change(Timestamp now, Place place, std::optional<Record> record,
                               Callback<Granted> reply) {
  unschedule(place);
  count_memory(place);
  if (record) record->updated = now;
  const bool needs_id = record && record->holder.id == Producer().id;
  auto& change = place->second.change =
      std::make_unique<Change>(std::move(record), std::move(reply));
  if (!needs_id) return store_if_drained(place);
  change->step = Change::Step::drawing;
  effects_.emplace_back(place->first, effect::DrawProducerId());
}

void Coordinator::drawn(const Key& key, ProducerId id) {
  const auto place = entries_.find(key);
  Change& change = *place->second.change;
  WEIR_ASSERT(change.step == Change::Step::drawing && change.record);
  change.record->holder.id = id;
  change.step = Change::Step::draining;
  store_if_drained(place);
}

void Coordinator::leave(const Key& key) {
  const auto place = entries_.find(key);
  WEIR_ASSERT(place != entries_.end() && place->second.transaction);
  --place->second.transaction->writes_under_way;
  if (place->second.change) store_if_drained(place);
}

void Coordinator::store_if_drained(Place place) {
  const Entry& entry = place->second;
  Change& change = *entry.change;
  if (change.step != Change::Step::draining) return;
  const bool decides = change.record && change.record->is_decided();
  if (decides && entry.transaction && entry.transaction->writes_under_way > 0) return;
  change.step = Change::Step::storing;
  effects_.emplace_back(place->first, effect::Store{encode_record(place->first, change.record)});
}

void Coordinator::stored(Timestamp now, const Key& key) {
  const auto place = entries_.find(key);
  Entry& entry = place->second;
  Change& change = *entry.change;
  WEIR_ASSERT(change.step == Change::Step::storing);
  if (!change.record) --erasures_under_way_;
  entry.record = std::move(change.record).value_or(Record());
  change.is_delayed = false;
  if (entry.record.is_decided() && entry.transaction) return finish(place);
  if (change.reply) change.reply({.producer = entry.record.holder});
  end_change(now, place);
}

void Coordinator::finish(Place place) {
  Entry& entry = place->second;
  const Record& record = entry.record;
  const Producer ended = record.ended;
  effect::Finish finish{.marker = {ended.id, ended == record.holder ? ended.epoch : ended.epoch + 1,
                                   record.stage == Stage::committed},
                        .participants = entry.transaction->participants};
  if (auto reply = std::exchange(entry.change->reply, nullptr)) {
    finish.announce = [reply = std::move(reply), holder = record.holder]() mutable {
      reply({.producer = holder});
    };
  }
  entry.change->step = Change::Step::finishing;
  effects_.emplace_back(place->first, std::move(finish));
}

void Coordinator::finished(Timestamp now, const Key& key) {
  const auto place = entries_.find(key);
  Entry& entry = place->second;
  WEIR_ASSERT(entry.change->step == Change::Step::finishing);
  transacting_.erase(entry.transaction->producer);
  entry.transaction.reset();
  end_change(now, place);
}

void Coordinator::end_change(Timestamp now, Place place) {
  const std::unique_ptr<Change> change = std::move(place->second.change);
  if (place->second.is_stored()) {
    count_memory(place);
    schedule(place);
    if (change->next) include(change->next->began.value_or(now), place, change->next->participants);
  } else {
    entries_.erase(place);
  }
  for (Waiter& waiter : change->waiters) waiter(now, Code::none);
}

void Coordinator::delayed(Timestamp now, const Key& key) {
  Change& change = *entries_.at(key).change;
  change.is_delayed = true;
  if (auto reply = std::exchange(change.reply, nullptr)) reply({Code::coordinator_not_available});
  for (Waiter& waiter : std::exchange(change.waiters, {})) {
    waiter(now, Code::concurrent_transactions);
  }
}

void Coordinator::expire(Timestamp now) {
  while (!timeouts_.empty() && timeouts_.begin()->first <= now) {
    // Raising the epoch fences the writer, in case it is only slow.
    decide(now, entries_.find(*timeouts_.begin()->second), Protocol::v2, false, nullptr);
  }
  while (next_expiry() <= now) {
    ++erasures_under_way_;
    begin_change(now, entries_.find(*idle_.begin()->second), std::nullopt, nullptr);
  }
}

Timestamp Coordinator::deadline() const {
  return std::min(next_expiry(), timeouts_.empty() ? Timestamp::max() : timeouts_.begin()->first);
}

Timestamp Coordinator::next_expiry() const {
  if (idle_.empty() || erasures_under_way_ >= max_erasures_under_way) return Timestamp::max();
  const bool is_short = has_spent(memory_.capacity_bytes() / 2);
  return idle_.begin()->first + (is_short ? idle_lifetime_when_short : idle_lifetime).count();
}

void Coordinator::schedule(Place place) {
  Entry& entry = place->second;
  entry.due =
      entry.transaction ? entry.transaction->began + entry.record.timeout_ms : entry.record.updated;
  // At once, whatever the former owner's clock said.
  if (entry.transaction && is_outdated(entry.record.holder)) entry.due = Timestamp();
  (entry.transaction ? timeouts_ : idle_).emplace(entry.due, &place->first);
}

void Coordinator::unschedule(Place place) {
  const Entry& entry = place->second;
  (entry.transaction ? timeouts_ : idle_).erase({entry.due, &place->first});
}

void Coordinator::count_memory(Place place) {
  Entry& entry = place->second;
  size_t bytes = entry_bytes + 2 * place->first.name.size();
  if (entry.transaction) bytes += transaction_bytes + entry.transaction->bytes;
  if (bytes != entry.memory.bytes()) entry.memory = memory_.overdraw(bytes);
}

}  // namespace weir::txn
