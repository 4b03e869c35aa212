#include "queues/ledger.hpp"

#include <ranges>
#include <set>

#include "base/log.hpp"
#include "groups/records.hpp"
#include "shard/join.hpp"

namespace weir::queues {

namespace {

constexpr size_t max_write_bytes = 256 * kib;
constexpr size_t reservation_step_bytes = 256 * kib;
constexpr auto retry_interval = std::chrono::seconds(1);

/// What a queue takes, with its key in the maps and sets that may hold it.
size_t fixed_bytes(const GroupKey& group) { return 2 * (sizeof(Queue) + group.name.size()); }

Record record_of(const Queue& queue) {
  return {queue.key, queue.deliveries.stored(), queue.first_added};
}

}  // namespace

/// One write is under way at a time, and holds each changed queue once, however often it changed.
struct Ledger::Log {
  struct Write {
    std::set<QueueKey> keys;
    std::vector<Callback<Status>> waiters;
  };

  Log(Ledger& ledger, streams::StreamHandle stream, PartitionId partition)
      : state(ledger.streams_, std::move(stream), partition, ledger.thread_,
              [this, &ledger] { return ledger.snapshot(*this); }),
        retry(ledger.alarms_) {}

  streams::StateLog state;
  Write under_way;
  Write next;
  bool is_busy = false;
  Alarm retry;
};

Ledger::Ledger(streams::Streams& streams, Executor& thread, Alarms& alarms)
    : streams_(streams),
      thread_(thread),
      alarms_(alarms),
      share_bytes_(streams.memory().capacity_bytes() / 16) {}

Ledger::~Ledger() = default;

Status Ledger::load() {
  const streams::StreamHandle stream = streams_.find(streams::InternalStream::queues);
  for (int32_t index = 0; index < stream->partition_count(); ++index) {
    Log& log = *logs_.emplace_back(std::make_unique<Log>(*this, stream, PartitionId(index)));
    WEIR_TRY(log.state.load([this](ByteView key, std::optional<ByteView> value) -> Status {
      WEIR_LET(record, decode_record(key, value));
      remove(record.key);
      if (record.value) insert(record).is_placed = true;
      return {};
    }));
  }
  return {};
}

const Ledger::Queues& Ledger::queues_of(const GroupKey& group) const {
  static const Queues none;
  const auto found = groups_.find(group);
  return found == groups_.end() ? none : found->second;
}

Queue* Ledger::find(const GroupKey& group, PartitionKey partition) const {
  const Queues& queues = queues_of(group);
  const auto found = queues.find(partition);
  return found == queues.end() ? nullptr : found->second.get();
}

std::optional<PartitionId> Ledger::first_added(const GroupKey& group, StreamId stream) const {
  const Queues& queues = queues_of(group);
  const auto first = queues.lower_bound({stream});
  if (first == queues.end() || first->first.stream != stream) return std::nullopt;
  return first->second->first_added;
}

Status Ledger::check_room(const GroupKey& group, size_t count) const {
  if (count == 0 || admits(count * fixed_bytes(group))) return {};
  return fail(ErrorCode::limit_exceeded,
              "queues have no memory for more partitions; delete unused share groups or raise "
              "--memory");
}

void Ledger::put(const QueueKey& key, Offset start) {
  const streams::StreamHandle stream = streams_.find({key.group.tenant}, key.partition.stream);
  const PartitionId width = stream ? PartitionId(stream->partition_count()) : PartitionId::max();
  const Record record{key, StoredDeliveries{start},
                      first_added(key.group, key.partition.stream).value_or(width)};
  remove(key);
  insert(record);
  mark(key);
}

void Ledger::erase(const QueueKey& key) {
  ++erasures_;
  mark(key);
  remove(key);
}

Queue& Ledger::insert(const Record& record) {
  const QueueKey& key = record.key;
  Queue& queue =
      *(groups_[key.group][key.partition] = std::make_shared<Queue>(key, *record.value, alarms_));
  queue.first_added = record.first_added;
  note(queue);
  return queue;
}

void Ledger::remove(const QueueKey& key) {
  Queue* const queue = find(key.group, key.partition);
  if (queue == nullptr) return;
  charge(queue->charged_bytes, 0);
  const auto group = groups_.find(key.group);
  group->second.erase(key.partition);
  if (group->second.empty()) groups_.erase(group);
}

void Ledger::note(Queue& queue) {
  charge(queue.charged_bytes, fixed_bytes(queue.key.group) + queue.deliveries.memory_bytes());
  if (queue.deliveries.take_change()) mark(queue.key);
}

void Ledger::charge(size_t& charged, size_t bytes) {
  used_bytes_ = used_bytes_ - std::exchange(charged, bytes) + bytes;
  if (used_bytes_ <= held_.bytes() && held_.bytes() < used_bytes_ + 2 * reservation_step_bytes) {
    return;
  }
  held_ = streams_.memory().overdraw(round_up(used_bytes_, reservation_step_bytes));
}

Ledger::Log& Ledger::log_of(const GroupKey& group) const {
  return *logs_[groups::partition_of(group, static_cast<int32_t>(logs_.size())).value];
}

void Ledger::mark(const QueueKey& key) {
  Log& log = log_of(key.group);
  log.next.keys.insert(key);
  write_soon(log);
}

void Ledger::when_durable(const GroupKey& group, Callback<Status> done) {
  Log& log = log_of(group);
  Log::Write& last = log.next.keys.empty() ? log.under_way : log.next;
  if (last.keys.empty()) return done({});
  last.waiters.push_back(std::move(done));
  write_soon(log);
}

/// By a job of its own, so that the requests that have already arrived share the write.
void Ledger::write_soon(Log& log) {
  if (log.next.keys.empty() || std::exchange(log.is_busy, true)) return;
  thread_.post([this, &log] { write(log); });
}

void Ledger::write(Log& log) {
  log.under_way = std::exchange(log.next, {});
  std::vector<std::vector<streams::StateChange>> parts;
  size_t bytes = max_write_bytes;
  for (const QueueKey& key : log.under_way.keys) {
    if (bytes >= max_write_bytes) {
      parts.emplace_back();
      bytes = 0;
    }
    const Queue* const queue = find(key.group, key.partition);
    const streams::StateChange& change = parts.back().emplace_back(
        encode_record(queue != nullptr ? record_of(*queue) : Record{key}));
    bytes += change.key.size() + (change.value ? change.value->size() : 0);
  }
  shard::join_all(
      parts.size(),
      [&](unsigned index, Callback<Status> done) {
        log.state.write(std::move(parts[index]), std::move(done));
      },
      [this, &log](const Status& status) { written(log, status); });
}

void Ledger::written(Log& log, const Status& status) {
  Log::Write ended = std::exchange(log.under_way, {});
  log.is_busy = false;
  if (status || !log.next.waiters.empty()) write_soon(log);
  if (!status) {
    log::warning("cannot store a queue's state", {{"error", status.error().message}});
    log.next.keys.merge(ended.keys);
    log.retry.set(streams_.runtime().now() + retry_interval, [this, &log] { write_soon(log); });
  }
  for (Callback<Status>& waiter : ended.waiters) waiter(status);
}

/// It may be ahead of what has been written, which is harmless as no change is ever undone.
std::vector<streams::StateChange> Ledger::snapshot(const Log& log) const {
  std::vector<streams::StateChange> changes;
  for (const auto& [group, queues] : groups_) {
    if (&log_of(group) != &log) continue;
    for (const auto& queue : queues | std::views::values) {
      changes.push_back(encode_record(record_of(*queue)));
    }
  }
  return changes;
}

}  // namespace weir::queues
