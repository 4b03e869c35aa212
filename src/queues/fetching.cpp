#include <algorithm>

#include "queues/dispatcher.hpp"

namespace weir::queues {

namespace {

using Results = std::vector<Result<streams::Fetched>>;

/// How often a fetch that has found less than its least bytes looks again.
constexpr Milliseconds linger_interval{20};
/// The most fetches that one read is sized for.
constexpr ptrdiff_t max_sharers = 16;

Offset readable_end(Offset end, Offset stable, streams::Isolation isolation) {
  return isolation == streams::Isolation::uncommitted ? end : stable;
}

bool has_records(const record::Batch& batch) {
  return !batch.is_control() && batch.record_count() > 0;
}

Found found_in(const streams::Fetched& fetched, Offset first) {
  Found found{{first, std::min(fetched.next, fetched.held.end)}};
  found.batches.reserve(fetched.batches.size());
  for (const streams::StoredBatch& stored : fetched.batches) {
    const record::Batch batch(stored.bytes);
    if (has_records(batch)) found.batches.push_back({batch.base_offset(), batch.end_offset()});
  }
  return found;
}

Delivery delivery_of(std::vector<Acquired> acquired, const streams::Fetched& fetched) {
  Delivery delivery{.acquired = std::move(acquired), .pins = fetched.pins};
  auto range = delivery.acquired.begin();
  for (const streams::StoredBatch& stored : fetched.batches) {
    const record::Batch batch(stored.bytes);
    while (range != delivery.acquired.end() && range->offsets.end <= batch.base_offset()) ++range;
    if (range == delivery.acquired.end()) break;
    if (range->offsets.first < batch.end_offset()) delivery.batches.push_back(stored.bytes);
  }
  return delivery;
}

}  // namespace

struct Dispatcher::Plan {
  struct Source {
    std::weak_ptr<Queue> queue;
    streams::StreamHandle stream;
  };

  Terms terms;
  std::vector<std::pair<streams::StreamHandle, PartitionId>> unplaced;
  /// These two go together.
  std::vector<streams::Read> reads;
  std::vector<Source> sources;

  /// Whether waiting could add to these results: they are small, and all that there is.
  [[nodiscard]] bool could_grow(const Results& results, const Demand& demand) const {
    size_t bytes = 0;
    int64_t offsets = 0;
    for (size_t index = 0; index < results.size(); ++index) {
      if (!results[index]) return false;
      const streams::Fetched& fetched = *results[index];
      if (fetched.next < readable_end(fetched.held.end, fetched.stable, terms.isolation)) {
        return false;
      }
      bytes += fetched.bytes;
      offsets += fetched.next - reads[index].selection.offsets.first;
    }
    return bytes > 0 && bytes < demand.min_bytes && offsets < demand.max_records;
  }
};

/// What a read brought from one partition.
struct Dispatcher::Reading {
  Queue& queue;
  const streams::Fetched& fetched;
  const Rules& rules;
  Found found;
};

void Dispatcher::advance(Fetch& fetch) {
  leave_line(fetch);
  Session& session = fetch.session;
  Plan next = plan(fetch, terms_of(session.group));
  if (!next.unplaced.empty()) return place(fetch, std::move(next.unplaced));
  if (!next.reads.empty()) {
    for (const Plan::Source& source : next.sources) source.queue.lock()->is_reading = true;
    const auto shared = std::make_shared<const Plan>(std::move(next));
    return streams_.read(
        {session.group.tenant}, shared->reads,
        {.max_bytes = fetch.demand.max_bytes, .isolation = shared->terms.isolation},
        back_on<Results>(thread_,
                         [this, asker = fetch.weak_from_this(), shared](const Results& results) {
                           deliver(asker, *shared, results);
                         }));
  }
  // So far, the only deliveries are failures.
  const bool is_hopeless = fetch.answer->reply.deliveries.size() >= session.partitions.size();
  if (is_hopeless || now() >= fetch.deadline) return finish(fetch);
  std::list<Fetch*>& line = session.members->line;
  fetch.place_in_line = line.insert(line.end(), &fetch);
  fetch.alarm.set(fetch.deadline, [this, &fetch] { advance(fetch); });
}

/// Reads just enough partitions to fill the fetch, which leaves the others to other members.
Dispatcher::Plan Dispatcher::plan(Fetch& fetch, const Terms& terms) {
  const Session& session = fetch.session;
  const Ledger::Queues& queues = ledger_.queues_of(session.group);
  auto& deliveries = fetch.answer->reply.deliveries;
  Plan plan{terms};
  streams::StreamHandle stream;
  int64_t expected_records = 0;
  const int64_t records_per_read =
      fetch.demand.max_records * std::min(1 + std::ssize(session.members->line), max_sharers);
  auto next = session.partitions.upper_bound(session.last_served);
  for (size_t turn = 0; turn < session.partitions.size(); ++turn) {
    if (next == session.partitions.end()) next = session.partitions.begin();
    const PartitionKey key = *next++;
    if (deliveries.contains(key)) continue;
    if (!stream || stream->id != key.stream) {
      stream = streams_.find({session.group.tenant}, key.stream);
    }
    if (!stream || stream->segment_of(key.partition) == nullptr) {
      deliveries[key].failure = {ErrorCode::unknown_partition, "there is no such partition"};
      continue;
    }
    const auto found = queues.find(key);
    if (found == queues.end() || !found->second->is_placed) {
      plan.unplaced.emplace_back(stream, key.partition);
      continue;
    }
    if (expected_records >= fetch.demand.max_records) continue;
    const Queue& queue = *found->second;
    auto wanted = worth_reading(queue, records_per_read, terms);
    if (!wanted) continue;
    expected_records +=
        std::max<int64_t>(1, std::min(wanted->end, queue.known_end) - wanted->first);
    if (queue.is_sparse) wanted->end = Offset::max();
    plan.reads.push_back({{stream.get(), key.partition}, {*wanted}, fetch.demand.max_bytes});
    plan.sources.push_back({found->second, stream});
  }
  return plan;
}

std::optional<OffsetRange> Dispatcher::worth_reading(const Queue& queue, int64_t max_records,
                                                     const Terms& terms) {
  if (queue.is_reading) return std::nullopt;
  const auto wanted = queue.deliveries.wanted(max_records, terms.rules);
  const bool is_watched = queue.watch && queue.watched == terms.isolation;
  return wanted && is_watched && wanted->first >= queue.known_end ? std::nullopt : wanted;
}

void Dispatcher::deliver(const std::weak_ptr<Fetch>& asker, const Plan& plan,
                         const Results& results) {
  const std::shared_ptr<Fetch> fetch = asker.lock();
  const bool lingers = fetch && now() < fetch->deadline && plan.could_grow(results, fetch->demand);
  for (size_t index = 0; index < results.size(); ++index) {
    const std::shared_ptr<Queue> queue = plan.sources[index].queue.lock();
    if (!queue) continue;
    const Result<streams::Fetched>& result = results[index];
    if (!result && result.error().code == ErrorCode::offset_out_of_range) {
      catch_up(*queue, plan.sources[index].stream, plan.terms);
      continue;
    }
    queue->is_reading = false;
    queue->watch.reset();
    if (result) {
      const Reading reading{*queue, *result, plan.terms.rules,
                            found_in(*result, plan.reads[index].selection.offsets.first)};
      const auto& [covered, batches] = reading.found;
      queue->is_sparse = batches.empty() && covered.first < covered.end;
      queue->known_end = readable_end(result->held.end, result->stable, plan.terms.isolation);
      if (queue->is_sparse) queue->deliveries.skip(covered);
      if (fetch && !lingers) take(*fetch, reading);
      share_out(reading);
      watch_end(*queue, *plan.sources[index].stream, plan.terms);
    } else if (fetch) {
      fetch->answer->reply.deliveries[queue->key.partition].failure = result.error();
    }
    settle(*queue, plan.terms);
  }
  if (!fetch) return;
  if (lingers) {
    return fetch->alarm.set(std::min(now() + linger_interval, fetch->deadline),
                            [this, &lingering = *fetch] { advance(lingering); });
  }
  if (fetch->record_count > 0 || now() >= fetch->deadline) return finish(*fetch);
  advance(*fetch);
}

void Dispatcher::take(Fetch& fetch, const Reading& reading) {
  if (fetch.takes_no_more || reading.found.batches.empty()) return;
  const Claim claim{fetch.session.holder, fetch.demand.max_records - fetch.record_count,
                    fetch.demand.is_strict || ledger_.is_full(), fetch.record_count > 0};
  auto acquired = reading.queue.deliveries.acquire(reading.found, claim, reading.rules, now());
  // Suspects go only into an empty fetch. Stopping here gives them the first turn in the next.
  fetch.takes_no_more = acquired.empty()
                            ? claim.has_company
                            : fetch.takes_one_partition ||
                                  reading.rules.suspects(acquired.front().delivery_count - 1);
  if (acquired.empty()) return;
  for (const auto& [offsets, count] : acquired) fetch.record_count += offsets.end - offsets.first;
  const PartitionKey key = fetch.session.last_served = reading.queue.key.partition;
  fetch.answer->reply.deliveries[key] = delivery_of(std::move(acquired), reading.fetched);
}

/// Serves the fetches in line from what another has read, which spares each a trip to storage.
void Dispatcher::share_out(const Reading& reading) {
  const QueueKey& key = reading.queue.key;
  const auto members = members_.find(key.group);
  if (members == members_.end()) return;
  std::list<Fetch*>& line = members->second.line;
  for (auto next = line.begin(); next != line.end();) {
    const auto wanted = reading.queue.deliveries.wanted(1, reading.rules);
    if (!wanted || wanted->first >= reading.found.covered.end) return;
    Fetch& fetch = **next++;
    if (!fetch.session.partitions.contains(key.partition) || fetch.demand.min_bytes > 1 ||
        fetch.demand.max_bytes < reading.fetched.bytes) {
      continue;
    }
    take(fetch, reading);
    if (fetch.record_count == 0) return;
    finish(fetch);
  }
}

/// One watch serves all the members, so a new record wakes one fetch and not every one.
void Dispatcher::watch_end(Queue& queue, const streams::Stream& stream, const Terms& terms) {
  const auto wanted = queue.deliveries.wanted(1, terms.rules);
  if (!wanted || wanted->first < queue.known_end) return;
  queue.watched = terms.isolation;
  auto arrived = [this, watcher = queue.weak_from_this()] {
    const std::shared_ptr<Queue> woken = watcher.lock();
    if (!woken) return;
    woken->watch.reset();
    wake(*woken, terms_of(woken->key.group));
  };
  queue.watch = streams_.watch(
      {stream.tenant}, {{{&stream, queue.key.partition.partition}, queue.known_end}},
      [this, arrived = std::move(arrived)] { thread_.post(arrived); }, terms.isolation);
}

/// For a queue that wants records which have been trimmed, or which lie beyond the end.
void Dispatcher::catch_up(Queue& queue, const streams::StreamHandle& stream, const Terms& terms) {
  using Holdings = std::vector<Result<streams::Holding>>;
  auto then = [this, reader = queue.weak_from_this(), stream, terms](const Holdings& holdings) {
    const std::shared_ptr<Queue> behind = reader.lock();
    if (!behind) return;
    behind->is_reading = false;
    behind->watch.reset();
    if (const auto& held = holdings.front()) {
      behind->deliveries.skip({Offset(), held->first});
      behind->known_end = readable_end(held->end, held->stable, terms.isolation);
      watch_end(*behind, *stream, terms);
    }
    settle(*behind);
  };
  streams_.offsets({stream->tenant}, {{stream.get(), queue.key.partition.partition}},
                   back_on<Holdings>(thread_, std::move(then)));
}

void Dispatcher::wake(Queue& queue, const Terms& terms) {
  const auto members = members_.find(queue.key.group);
  if (members == members_.end()) return;
  std::list<Fetch*>& line = members->second.line;
  // A fetch that goes on waiting moves to the back, where this does not reach it again.
  auto next = line.begin();
  for (size_t left = line.size(); left > 0 && worth_reading(queue, 1, terms); --left) {
    Fetch& fetch = **next++;
    if (fetch.session.partitions.contains(queue.key.partition)) advance(fetch);
  }
}

void Dispatcher::wake_all(const GroupKey& group) {
  const auto members = members_.find(group);
  if (members == members_.end()) return;
  std::list<Fetch*>& line = members->second.line;
  for (size_t left = line.size(); left > 0; --left) advance(*line.front());
}

void Dispatcher::leave_line(Fetch& fetch) {
  fetch.alarm.cancel();
  if (fetch.place_in_line) fetch.session.members->line.erase(*fetch.place_in_line);
  fetch.place_in_line.reset();
}

void Dispatcher::finish(Fetch& fetch) {
  leave_line(fetch);
  std::exchange(fetch.session.fetch, nullptr)->answer->finish_part();
}

}  // namespace weir::queues
