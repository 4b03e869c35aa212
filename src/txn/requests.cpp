// The coordinator's answers to requests. coordinator.cpp carries out the changes that they begin.
#include <algorithm>

#include "catalog/group_name.hpp"
#include "txn/coordinator.hpp"

namespace weir::txn {

namespace {

/// The greatest epoch is kept for the markers that fence the one before it.
constexpr ProducerEpoch last_epoch = ProducerEpoch::max() + -1;
/// Its id is yet to be drawn.
constexpr Producer new_producer{.epoch = ProducerEpoch(0)};

Participants missing_from(const Participants& held, const Participants& wanted) {
  Participants missing;
  for (const PartitionKey& partition : wanted.partitions) {
    if (!held.partitions.contains(partition)) missing.partitions.insert(partition);
  }
  for (const std::string& group : wanted.groups) {
    if (!held.groups.contains(group)) missing.groups.insert(group);
  }
  return missing;
}

bool covers(const Participants& held, const Participants& wanted) {
  const Participants missing = missing_from(held, wanted);
  return missing.partitions.empty() && missing.groups.empty();
}

Code code_for_unknown(const Key& key) {
  return key.name.empty() ? Code::invalid_request : Code::invalid_producer_id_mapping;
}

}  // namespace

Producer Coordinator::successor(Producer producer) const {
  const bool is_spent =
      producer == Producer() || producer.epoch >= last_epoch || is_outdated(producer);
  return is_spent ? new_producer : Producer{producer.id, producer.epoch + 1};
}

Code Coordinator::check(const Entry& entry, Producer sender) const {
  const Producer holder = entry.record.holder;
  if (sender.id != holder.id || is_outdated(sender)) return Code::invalid_producer_id_mapping;
  return sender.epoch == holder.epoch ? Code::none : Code::producer_fenced;
}

void Coordinator::initialize(Timestamp now, Sender sender, Milliseconds timeout,
                             Callback<Granted> reply) {
  if (sender.key.name.empty()) return reply({Code::invalid_request});
  if (timeout <= Milliseconds(0) || timeout > max_timeout) {
    return reply({Code::invalid_transaction_timeout});
  }
  if (has_spent(bytes_for_ids(memory_)) && !entries_.contains(sender.key)) {
    return reply({Code::policy_violation});
  }
  const auto place = entries_.try_emplace(sender.key).first;
  Entry& entry = place->second;
  if (!entry.change) {
    const Producer claimed = sender.producer;
    const bool may_take =
        claimed == Producer() || claimed == entry.record.holder || !entry.is_stored();
    const bool is_repeat = !may_take && claimed == entry.record.previous && !entry.transaction;
    if (!may_take && !is_repeat) return reply({Code::producer_fenced});
    if (!entry.transaction) {
      const Producer holder = entry.record.holder;
      Record record{.holder = is_repeat && !is_outdated(holder) ? holder : successor(holder),
                    .previous = claimed,
                    .timeout_ms = static_cast<int32_t>(timeout.count())};
      return begin_change(now, place, std::move(record), std::move(reply));
    }
    decide(now, place, Protocol::v2, false, nullptr);
  }
  wait(now, entry,
       [this, sender = std::move(sender), timeout, reply = std::move(reply)](Timestamp then,
                                                                             Code refusal) mutable {
         if (refusal != Code::none) return reply({refusal});
         initialize(then, std::move(sender), timeout, std::move(reply));
       });
}

void Coordinator::add(Timestamp now, Sender sender, Participants added, Callback<Code> reply) {
  const auto place = entries_.find(sender.key);
  if (place == entries_.end()) return reply(code_for_unknown(sender.key));
  Entry& entry = place->second;
  if (entry.change) {
    return wait(now, entry,
                [this, sender = std::move(sender), added = std::move(added),
                 reply = std::move(reply)](Timestamp then, Code refusal) mutable {
                  if (refusal != Code::none) return reply(refusal);
                  add(then, std::move(sender), std::move(added), std::move(reply));
                });
  }
  if (const Code code = check(entry, sender.producer); code != Code::none) return reply(code);
  if (entry.record.stage == Stage::ongoing && covers(entry.transaction->participants, added)) {
    return reply(Code::none);
  }
  if (const Code code = check_room(entry, added); code != Code::none) return reply(code);
  include(now, place, added);
  store_ongoing(now, place, [reply = std::move(reply)](const Granted& granted) mutable {
    reply(granted.code);
  });
}

void Coordinator::admit(Timestamp now, Sender sender, Protocol protocol, Participants written,
                        Callback<Admission> reply) {
  const auto place = entries_.find(sender.key);
  if (place == entries_.end()) return reply({code_for_unknown(sender.key)});
  Entry& entry = place->second;
  if (!entry.change) {
    if (const Code code = check(entry, sender.producer); code != Code::none) return reply({code});
    if (protocol == Protocol::v2) {
      if (const Code code = check_room(entry, written); code != Code::none) return reply({code});
      include(now, place, written);
    }
    if (!entry.transaction) return reply({Code::transaction_abortable});
    if (!entry.record.decides(sender.producer)) {
      ++entry.transaction->writes_under_way;
      return reply({.strays = missing_from(entry.transaction->participants, written)});
    }
    // The last transaction ended under v1 and so shares its epoch with this one. Recovery would
    // apply that decision to these records too.
    store_ongoing(now, place, nullptr);
  }
  wait(now, entry,
       [this, sender = std::move(sender), protocol, written = std::move(written),
        reply = std::move(reply)](Timestamp then, Code refusal) mutable {
         if (refusal != Code::none) return reply({refusal});
         admit(then, std::move(sender), protocol, std::move(written), std::move(reply));
       });
}

void Coordinator::end(Timestamp now, Sender sender, Protocol protocol, bool commits,
                      Callback<Granted> reply) {
  const auto place = entries_.find(sender.key);
  if (place == entries_.end()) return reply({code_for_unknown(sender.key)});
  Entry& entry = place->second;
  if (entry.change) {
    return wait(now, entry,
                [this, sender = std::move(sender), protocol, commits, reply = std::move(reply)](
                    Timestamp then, Code refusal) mutable {
                  if (refusal != Code::none) return reply({refusal});
                  end(then, std::move(sender), protocol, commits, std::move(reply));
                });
  }
  const Record& record = entry.record;
  const bool agrees = record.stage == (commits ? Stage::committed : Stage::aborted);
  const Granted repeated =
      agrees ? Granted{.producer = record.holder} : Granted{Code::invalid_txn_state};
  // Under v1 the sender may mean a later transaction of the same epoch, which an adoption has lost.
  const bool may_be_lost = is_outdated(sender.producer) && sender.producer == record.holder;
  if (!entry.transaction && record.decides(sender.producer) && !may_be_lost) {
    // A client that resumes a transaction may not know which protocol it was committed under.
    if (commits && agrees) return reply(repeated);
    if (protocol == Protocol::v2 && sender.producer != record.holder) return reply(repeated);
  }
  if (const Code code = check(entry, sender.producer); code != Code::none) return reply({code});
  // A v2 client whose writes all failed cannot know whether any of them began a transaction.
  if (entry.transaction || (protocol == Protocol::v2 && !commits)) {
    return decide(now, place, protocol, commits, std::move(reply));
  }
  reply(protocol == Protocol::v1 ? repeated : Granted{Code::invalid_txn_state});
}

void Coordinator::abort(Timestamp now, Sender sender, Callback<Code> reply) {
  const auto place = entries_.find(sender.key);
  if (place == entries_.end()) return reply(code_for_unknown(sender.key));
  Entry& entry = place->second;
  if (!entry.change) {
    const Record& record = entry.record;
    if (!entry.transaction && record.decides(sender.producer)) {
      return reply(record.stage == Stage::aborted ? Code::none : Code::invalid_txn_state);
    }
    if (check(entry, sender.producer) != Code::none) return reply(Code::invalid_producer_epoch);
    if (!entry.transaction) return reply(Code::none);
    decide(now, place, Protocol::v2, false, nullptr);
  }
  wait(now, entry,
       [this, sender = std::move(sender), reply = std::move(reply)](Timestamp then,
                                                                    Code refusal) mutable {
         if (refusal != Code::none) return reply(refusal);
         abort(then, std::move(sender), std::move(reply));
       });
}

void Coordinator::wait(Timestamp now, Entry& entry, Waiter waiter) {
  Change& change = *entry.change;
  if (change.is_delayed || change.waiters.size() >= max_waiting_requests) {
    return waiter(now, Code::concurrent_transactions);
  }
  change.waiters.push_back(std::move(waiter));
}

Code Coordinator::check_room(const Entry& entry, const Participants& added) const {
  const Participants none;
  const Participants& held = entry.transaction ? entry.transaction->participants : none;
  size_t group_count = held.groups.size();
  for (const std::string& group : added.groups) {
    if (group.size() > catalog::max_group_name_bytes) return Code::invalid_group_id;
    group_count += held.groups.contains(group) ? 0 : 1;
  }
  const bool is_full = has_spent(memory_.capacity_bytes()) && !covers(held, added);
  return is_full || group_count > max_groups ? Code::policy_violation : Code::none;
}

void Coordinator::store_ongoing(Timestamp now, Place place, Callback<Granted> reply) {
  const Entry& entry = place->second;
  const auto& [partitions, groups] = entry.transaction->participants;
  begin_change(now, place,
               Record{.holder = entry.record.holder,
                      .timeout_ms = entry.record.timeout_ms,
                      .stage = Stage::ongoing,
                      .began = entry.transaction->began,
                      .partitions = {partitions.begin(), partitions.end()},
                      .groups = {groups.begin(), groups.end()}},
               std::move(reply));
}

void Coordinator::decide(Timestamp now, Place place, Protocol protocol, bool commits,
                         Callback<Granted> reply) {
  const Entry& entry = place->second;
  const Producer holder = entry.record.holder;
  begin_change(now, place,
               Record{.holder = protocol == Protocol::v2 ? successor(holder) : holder,
                      .previous = protocol == Protocol::v2 ? holder : Producer(),
                      .timeout_ms = entry.record.timeout_ms,
                      .stage = commits ? Stage::committed : Stage::aborted,
                      .began = entry.transaction ? entry.transaction->began : now,
                      .ended = holder},
               std::move(reply));
}

std::optional<Key> Coordinator::find_ongoing(TenantId tenant, ProducerId producer,
                                             const std::set<PartitionKey>& partitions) const {
  const auto found = transacting_.find(producer);
  if (found == transacting_.end()) return std::nullopt;
  const auto& [key, entry] = *found->second;
  const std::set<PartitionKey>& held = entry.transaction->participants.partitions;
  const auto is_held = [&](const PartitionKey& partition) { return held.contains(partition); };
  if (key.tenant != tenant || std::ranges::none_of(partitions, is_held)) return std::nullopt;
  return key;
}

Listing Coordinator::Entry::listing(const Key& key) const {
  Listing listing{key.name, record.holder, Phase::empty, Milliseconds(record.timeout_ms),
                  transaction ? transaction->began : record.began};
  const bool commits = record.stage == Stage::committed;
  if (change && change->step == Change::Step::finishing) {
    listing.phase = commits ? Phase::committing : Phase::aborting;
  } else if (transaction) {
    listing.phase = Phase::ongoing;
  } else if (record.is_decided()) {
    listing.phase = commits ? Phase::committed : Phase::aborted;
  }
  return listing;
}

std::optional<Description> Coordinator::describe(const Key& key) const {
  const auto place = entries_.find(key);
  if (place == entries_.end() || !place->second.is_stored()) return std::nullopt;
  const Entry& entry = place->second;
  Description description{entry.listing(key)};
  if (entry.transaction) description.partitions = entry.transaction->participants.partitions;
  return description;
}

std::vector<Listing> Coordinator::list(TenantId tenant) const {
  std::vector<Listing> listings;
  for (auto place = entries_.lower_bound({tenant, ""});
       place != entries_.end() && place->first.tenant == tenant; ++place) {
    if (place->second.is_stored()) listings.push_back(place->second.listing(place->first));
  }
  return listings;
}

}  // namespace weir::txn
