#include "workflows/intake.hpp"

#include <algorithm>

#include "dialect/duckdb_errors.hpp"
#include "shard/marker.hpp"
#include "sql_streams/slice_reader.hpp"

namespace weir::workflows {
namespace {

/// A round reads this much, and as much again for transactions that began before it.
constexpr size_t round_bytes = 2 * mib;

Offset end_of_batch(const streams::StoredBatch& stored) {
  return record::Batch(stored.bytes).end_offset();
}

}  // namespace

/// One round. It reads from all partitions, and takes the batches that no unread one precedes.
class Intake::Reading {
 public:
  Reading(Intake& intake, const streams::Cut& cut) : intake_(intake), cut_(cut) {}

  Round finish() {
    fetch_heads();
    const LogicalTime horizon = find_horizon();
    std::vector<std::pair<LogicalTime, Head*>> order;
    for (Head& head : heads_) {
      for (const streams::StoredBatch& stored : head.fetched->batches) {
        if (stored.time <= horizon) order.emplace_back(stored.time, &head);
      }
    }
    std::ranges::stable_sort(order, {}, &std::pair<LogicalTime, Head*>::first);
    for (const auto& [time, head] : order) {
      if (!take_next(*head)) break;
    }
    round_.is_last = true;
    for (Head& head : heads_) {
      Partition& partition = *head.partition;
      partition.not_before = head.taken < head.fetched->batches.size()
                                 ? head.fetched->batches[head.taken].time
                                 : time_after(head);
      round_.is_last &= partition.not_before > cut_.time;
      if (partition.unread == head.start) continue;
      round_.passed.push_back(
          {partition.source, partition.ref.partition, partition.unread, partition.open_from()});
    }
    return std::move(round_);
  }

 private:
  struct Head {
    Partition* partition;
    Offset start;
    const streams::Fetched* fetched = nullptr;
    size_t taken = 0;
  };

  /// Reads past the cut, to learn what comes next, and past what has been trimmed.
  void fetch(const std::vector<streams::Read>& reads) {
    streams::Streams& streams = intake_.streams_;
    auto answers = streams.runtime().await<std::vector<Result<streams::Fetched>>>([&](auto done) {
      streams.read(intake_.caller_, reads,
                   {.cut = {LogicalTime::max(), cut_.undecided}, .max_bytes = round_bytes},
                   std::move(done));
    });
    for (Result<streams::Fetched>& answer : answers)
      round_.fetched.push_back(sql::or_raise(std::move(answer).transform_error(sql::to_failure)));
  }

  void fetch_heads() {
    for (Partition& partition : intake_.partitions_) {
      if (partition.not_before <= cut_.time) heads_.push_back({&partition, partition.unread});
    }
    // The first read always gets a batch, so each round gets further.
    std::ranges::stable_sort(heads_, {},
                             [](const Head& head) { return head.partition->not_before; });
    std::vector<streams::Read> reads;
    reads.reserve(heads_.size());
    for (const Head& head : heads_)
      reads.push_back({head.partition->ref, {.offsets = {head.start}}, round_bytes});
    if (!reads.empty()) fetch(reads);
    for (size_t index = 0; index < heads_.size(); ++index) {
      const streams::Fetched& fetched = round_.fetched[index];
      Partition& partition = *heads_[index].partition;
      heads_[index].fetched = &fetched;
      if (partition.unread < fetched.held.first) {
        deliver(partition, {}, {partition.unread, fetched.held.first}, std::nullopt);
        partition.unread = fetched.held.first;
      }
      if (fetched.batches.empty()) partition.unread = std::max(partition.unread, fetched.next);
    }
  }

  /// What follows the batches that were fetched is no older than this.
  [[nodiscard]] LogicalTime time_after(const Head& head) const {
    const streams::Fetched& fetched = *head.fetched;
    if (fetched.next >= fetched.held.end) return cut_.time + 1;
    return fetched.batches.empty() ? head.partition->not_before : fetched.batches.back().time;
  }

  [[nodiscard]] LogicalTime find_horizon() const {
    LogicalTime horizon = cut_.time;
    for (const Head& head : heads_) horizon = std::min(horizon, time_after(head));
    return horizon;
  }

  /// False if the round is full.
  bool take_next(Head& head) {
    Partition& partition = *head.partition;
    const streams::StoredBatch& stored = head.fetched->batches[head.taken];
    const record::Batch batch(stored.bytes);
    const Offset first = std::max(partition.unread, batch.base_offset());
    if (batch.is_control()) {
      partition.unread = first;
      if (partition.open.contains(batch.producer_id()) && !shard::is_abort_marker(batch) &&
          first >= partition.wanted_from && !deliver_transaction(head, batch.producer_id(), first))
        return false;
      partition.open.erase(batch.producer_id());
    } else if (batch.is_transactional()) {
      partition.open.try_emplace(batch.producer_id(), first);
    } else {
      deliver(partition, stored, {first, batch.end_offset()}, std::nullopt);
    }
    partition.unread = batch.end_offset();
    ++head.taken;
    return true;
  }

  /// False if the round filled up before all of it was delivered.
  bool deliver_transaction(const Head& head, ProducerId producer, Offset marker) {
    Partition& partition = *head.partition;
    Offset& unread = partition.open.at(producer);
    while (unread < marker) {
      const streams::Fetched* fetched = head.fetched;
      if (unread < std::max(head.start, fetched->held.first)) {
        if (reread_bytes_ >= round_bytes) return false;
        fetch({{partition.ref, {.offsets = {unread, marker}}, round_bytes}});
        fetched = &round_.fetched.back();
        reread_bytes_ += fetched->bytes;
        if (const Offset end = std::min(fetched->held.first, marker); unread < end) {
          deliver(partition, {}, {unread, end}, marker);
          unread = end;
        }
      }
      auto next = std::ranges::upper_bound(fetched->batches, unread, {}, end_of_batch);
      for (; next != fetched->batches.end() && end_of_batch(*next) <= marker; ++next) {
        const record::Batch batch(next->bytes);
        if (batch.is_transactional() && !batch.is_control() && batch.producer_id() == producer)
          deliver(partition, *next, {std::max(unread, batch.base_offset()), batch.end_offset()},
                  marker);
        unread = batch.end_offset();
      }
      unread = std::max(unread, fetched->next);
    }
    return true;
  }

  void deliver(const Partition& partition, const streams::StoredBatch& stored,
               streams::OffsetRange offsets, std::optional<Offset> marker) {
    round_.deliveries.push_back({partition.source, partition.ref.partition, stored, offsets, marker,
                                 partition.open_from()});
  }

  Intake& intake_;
  const streams::Cut& cut_;
  Round round_;
  std::vector<Head> heads_;
  size_t reread_bytes_ = 0;
};

Offset Intake::Partition::open_from() const {
  Offset first = Offset::max();
  for (const auto& [producer, offset] : open) first = std::min(first, offset);
  return first;
}

void Intake::add(streams::StreamHandle stream,
                 std::span<const std::vector<Position>* const> starts) {
  for (int32_t index = 0; index < stream->partition_count(); ++index) {
    Partition partition{
        sources_.size(), {stream.get(), PartitionId(index)}, Offset::max(), Offset::max()};
    for (const std::vector<Position>* positions : starts) {
      partition.unread = std::min(partition.unread, (*positions)[index].first_needed());
      partition.wanted_from = std::min(partition.wanted_from, (*positions)[index].next.at);
    }
    partitions_.push_back(std::move(partition));
  }
  sources_.push_back(std::move(stream));
}

Intake::Round Intake::read(const streams::Cut& cut) { return Reading(*this, cut).finish(); }

std::vector<int64_t> Intake::passed_sums() const {
  std::vector<int64_t> sums(sources_.size());
  for (const Partition& partition : partitions_) sums[partition.source] += partition.unread.value;
  return sums;
}

bool Intake::has_open_transactions() const {
  return std::ranges::any_of(partitions_, [](const Partition& one) { return !one.open.empty(); });
}

Pin Intake::watch(Job ready) {
  std::vector<streams::Awaited> awaited;
  awaited.reserve(partitions_.size());
  for (const Partition& partition : partitions_)
    awaited.push_back({partition.ref, partition.unread});
  return sql_streams::watch_partitions(streams_, caller_, awaited, std::move(ready));
}

}  // namespace weir::workflows
