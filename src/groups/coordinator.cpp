// How groups are stored, timed and erased.

#include "groups/coordinator.hpp"

#include "catalog/group_name.hpp"

namespace weir::groups {

bool Coordinator::is_valid(const GroupKey& key) {
  return !key.name.empty() && key.name.size() <= catalog::max_group_name_bytes;
}

Status Coordinator::load(ByteView key, std::optional<ByteView> value) {
  WEIR_LET(decoded, decode_record(key, value));
  const Place place = entries_.try_emplace(std::move(decoded.first)).first;
  DurableState& durable = place->second.durable;
  durable.apply(std::move(decoded.second));
  if (!durable.has_membership() && !durable.has_offsets()) entries_.erase(place);
  return {};
}

void Coordinator::start(Instant now) {
  for (Place place = entries_.begin(); place != entries_.end();) {
    auto& [key, entry] = *place;
    if (const auto& classic = entry.durable.classic()) entry.classic = Group(*classic, now);
    if (entry.durable.assigned())
      entry.assigned = std::make_unique<AssignedGroup>(key, directory_, entry.durable, now);
    settle(now, place++);
  }
}

Coordinator::Write Coordinator::snapshot() const {
  Write changes;
  for (const auto& [key, entry] : entries_) {
    for (const Record& record : entry.durable.records())
      changes.push_back(encode_record(key, record));
  }
  return changes;
}

void Coordinator::after_writes(Job done) {
  if (pending_.empty()) return done();
  pending_.back().afterwards.push_back(std::move(done));
}

void Coordinator::erase(const GroupKey& key, Callback<Code> reply) {
  const Place place = entries_.find(key);
  if (place == entries_.end()) return reply(Code::group_id_not_found);
  Entry& entry = place->second;
  if (entry.phase() != Phase::empty) return reply(Code::non_empty_group);
  if (entry.assigned) entry.assigned->forget_saved();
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
  if (std::holds_alternative<OutcomeRecord>(records.front())) --entry.outcomes_under_way;
  if (status) {
    for (Record& record : records) entry.durable.apply(std::move(record));
  } else if (status.error().code == ErrorCode::outcome_unknown) {
    entry.is_in_doubt = true;
  }
  if (reply) {
    const bool is_too_large = !status && status.error().code == ErrorCode::batch_too_large;
    const Code failure =
        is_too_large ? Code::invalid_commit_offset_size : Code::coordinator_not_available;
    reply(status ? Code::none : failure);
  } else if (entry.assigned) {
    entry.assigned->saved(status.has_value());
  } else {
    entry.classic.saved(now, status.has_value());
  }
  for (Job& job : afterwards) job();
  settle(now, place);
}

void Coordinator::expire(Instant now) {
  while (deadline() <= now) {
    const Place place = entries_.find(*deadlines_.begin()->second);
    Entry& entry = place->second;
    if (entry.is_unused()) {
      erase(place->first, [](Code) {});
    } else if (entry.assigned) {
      entry.assigned->expire(now);
    } else {
      entry.classic.expire(now);
    }
    settle(now, place);
  }
}

Instant Coordinator::deadline() const {
  return deadlines_.empty() ? Instant::max() : deadlines_.begin()->first;
}

void Coordinator::settle(Instant now, Place place) {
  auto& [key, entry] = *place;
  if (const auto classic = entry.assigned ? entry.assigned->to_classic() : std::nullopt) {
    entry.assigned.reset();
    entry.classic = Group(*classic, now);
    // None of the members leads yet, so none would notice a change to the streams.
    entry.classic.start_rebalance(now);
  }
  if (entry.assigned) {
    if (auto unsaved = entry.assigned->take_unsaved(); !unsaved.empty())
      store(place, std::move(unsaved), nullptr);
  } else if (auto unsaved = entry.classic.take_unsaved()) {
    store(place, {GroupRecord{std::move(unsaved)}}, nullptr);
  }

  deadlines_.erase({entry.deadline, &key});
  if (entry.is_unused() && !entry.durable.has_membership()) {
    entries_.erase(place);
    return;
  }
  if (entry.is_unused() && entry.type() != GroupType::share) {
    entry.deadline = now + unused_group_lifetime;
  } else {
    entry.deadline = entry.assigned ? entry.assigned->deadline() : entry.classic.deadline();
  }
  if (entry.deadline != Instant::max()) deadlines_.emplace(entry.deadline, &key);
  const size_t member_bytes =
      entry.assigned ? entry.assigned->memory_bytes() : entry.classic.memory_bytes();
  entry.memory = memory_.overdraw(sizeof *place + key.name.size() + member_bytes +
                                  entry.durable.memory_bytes());
}

}  // namespace weir::groups
