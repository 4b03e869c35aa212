#include <absl/container/flat_hash_set.h>

#include "kafka/error_codes.hpp"
#include "kafka/handlers.hpp"
#include "kafka/isolation.hpp"
#include "kafka/topics.hpp"
#include "kafka_wire/list_offsets.hpp"
#include "kafka_wire/offset_for_leader_epoch.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using Ranges = std::vector<Result<streams::Holding>>;
using Fetches = std::vector<Result<streams::Fetched>>;
using Found = Result<std::optional<streams::TimedOffset>>;
using OffsetAnswer = ListOffsetsResponse::ListOffsetsPartitionResponse;

/// What a negative timestamp asks for.
enum Special : int64_t {
  latest = -1,
  earliest = -2,
  greatest_timestamp = -3,
  earliest_local = -4,
  latest_tiered = -5,
  earliest_pending_upload = -6,
};

bool is_known(int64_t timestamp, int16_t version) {
  const int64_t least = version >= 11  ? earliest_pending_upload
                        : version >= 9 ? latest_tiered
                        : version >= 8 ? earliest_local
                        : version >= 7 ? greatest_timestamp
                                       : earliest;
  return timestamp >= least;
}

LeaderEpoch epoch_of(streams::PartitionRef partition) {
  return partition.stream->segment_of(partition.partition)->leader_epoch;
}

auto ask_ranges(const Exchange& exchange, const std::vector<streams::PartitionRef>& partitions) {
  return exchange.ask<Ranges>([&](auto done) {
    exchange.streams().offsets(exchange.caller(), partitions, std::move(done));
  });
}

struct Lookups {
  struct Lookup {
    streams::PartitionRef in;
    int64_t timestamp;
    OffsetAnswer* answer;

    [[nodiscard]] bool needs_search() const {
      return timestamp >= 0 || timestamp == greatest_timestamp;
    }
  };
  ListOffsetsResponse response;
  std::vector<streams::StreamHandle> streams;
  std::vector<Lookup> all;

  void add(const Lookup& lookup) {
    // Every tier is read alike, so clients are told that all records are local and none is remote.
    if (lookup.timestamp == latest_tiered || lookup.timestamp == earliest_pending_upload) return;
    all.push_back(lookup);
  }
};

Lookups plan_lookups(const Exchange& exchange, const ListOffsetsRequest& request) {
  Lookups lookups;
  absl::flat_hash_set<std::pair<ByteView, int32_t>> seen;
  lookups.response.topics.reserve(request.topics.size());
  for (const auto& asked : request.topics) {
    const Topic topic = Topic::find(exchange.streams(), exchange.caller(), asked.name);
    lookups.streams.push_back(topic.stream);
    auto& answers = lookups.response.topics.emplace_back(asked.name).partitions;
    answers.reserve(asked.partitions.size());
    for (const auto& [index, leader_epoch, timestamp] : asked.partitions) {
      Code code = topic.check(index, leader_epoch);
      if (!is_known(timestamp, exchange.version())) code = Code::unsupported_version;
      if (!seen.emplace(asked.name, index).second) code = Code::invalid_request;
      OffsetAnswer& answer = answers.emplace_back(index, code);
      if (code == Code::none) lookups.add({topic.at(index), timestamp, &answer});
    }
  }
  return lookups;
}

Handling list_offsets(Exchange exchange, ListOffsetsRequest request) {
  const auto isolation = isolation_of(exchange, request.isolation_level);
  if (!isolation) co_return;
  const Lookups lookups = plan_lookups(exchange, request);
  std::vector<streams::PartitionRef> partitions;
  partitions.reserve(lookups.all.size());
  for (const auto& lookup : lookups.all) partitions.push_back(lookup.in);
  const Ranges ranges = co_await ask_ranges(exchange, partitions);
  for (size_t index = 0; index < ranges.size(); ++index) {
    const Lookups::Lookup& lookup = lookups.all[index];
    OffsetAnswer& answer = *lookup.answer;
    const auto& range = ranges[index];
    if (!range) {
      answer.error_code = code_of(range.error());
      continue;
    }
    const Offset end = *isolation == streams::Isolation::stable ? range->stable : range->end;
    if (!lookup.needs_search()) {
      answer.offset = (lookup.timestamp == latest ? end : range->first).value;
      answer.leader_epoch = epoch_of(lookup.in).value;
      continue;
    }
    std::optional<Timestamp> least;
    if (lookup.timestamp >= 0) least = Timestamp(lookup.timestamp);
    // One at a time, because each search may read and decompress a batch.
    const Found found = co_await exchange.ask<Found>([&](auto done) {
      exchange.streams().find_timestamp(exchange.caller(), lookup.in, least, std::move(done));
    });
    if (!found) {
      answer.error_code = code_of(found.error());
    } else if (const auto& record = *found;
               record && (*isolation != streams::Isolation::stable || record->offset < end)) {
      answer.timestamp = record->timestamp.value;
      answer.offset = record->offset.value;
      answer.leader_epoch = record->leader_epoch.value;
    }
  }
  exchange.respond(lookups.response);
}

/// Finds the first batch of a later epoch. It is usually recent, so this works back from the end in
/// growing steps.
class EpochSearch {
 public:
  EpochSearch(LeaderEpoch epoch, streams::OffsetRange held)
      : epoch_(epoch), unknown_(held), end_(held.end) {}

  [[nodiscard]] bool is_done() const { return unknown_.first >= unknown_.end; }
  /// Where to read next.
  [[nodiscard]] Offset probe() const {
    return unknown_.end + -std::min(step_, (unknown_.end - unknown_.first + 1) / 2);
  }
  [[nodiscard]] Offset epoch_end() const { return end_; }

  [[nodiscard]] Status learn(const Result<streams::Fetched>& fetched) {
    if (!fetched) {
      if (fetched.error().code != ErrorCode::offset_out_of_range)
        return std::unexpected(fetched.error());
      unknown_.first = probe() + 1;
    } else if (fetched->batches.empty()) {
      unknown_.end = probe();
    } else if (const record::Batch batch(fetched->batches.front().bytes);
               batch.leader_epoch() > epoch_) {
      unknown_.end = std::min(probe(), batch.base_offset());
      end_ = std::min(end_, batch.base_offset());
    } else {
      unknown_.first = batch.end_offset();
    }
    step_ = 2 * std::min(step_, unknown_.end - unknown_.first);
    return {};
  }

 private:
  LeaderEpoch epoch_;
  streams::OffsetRange unknown_;
  Offset end_;
  int64_t step_ = 1;
};

/// Consumers ask where an epoch ended to learn whether records that they read were lost, as they
/// can be when tier 2 is adopted.
Handling offset_for_leader_epoch(Exchange exchange, OffsetForLeaderEpochRequest request) {
  OffsetForLeaderEpochResponse response;
  std::vector<streams::StreamHandle> streams;
  std::vector<streams::PartitionRef> partitions;
  std::vector<OffsetForLeaderEpochResponse::EpochEndOffset*> waiting;
  response.topics.reserve(request.topics.size());
  for (const auto& asked : request.topics) {
    const Topic topic = Topic::find(exchange.streams(), exchange.caller(), asked.topic);
    streams.push_back(topic.stream);
    auto& answers = response.topics.emplace_back(asked.topic).partitions;
    answers.reserve(asked.partitions.size());
    for (const auto& [index, current_epoch, epoch] : asked.partitions) {
      auto& answer = answers.emplace_back(topic.check(index, current_epoch), index);
      if (answer.error_code != Code::none) continue;
      if (epoch < 0 || epoch > epoch_of(topic.at(index)).value) continue;
      answer.leader_epoch = epoch;
      partitions.push_back(topic.at(index));
      waiting.push_back(&answer);
    }
  }
  const Ranges ranges = co_await ask_ranges(exchange, partitions);
  for (size_t index = 0; index < ranges.size(); ++index) {
    auto& answer = *waiting[index];
    const LeaderEpoch epoch(answer.leader_epoch);
    Status status = ranges[index].transform([](const streams::Holding&) {});
    EpochSearch search(epoch, ranges[index].value_or(streams::Holding()));
    while (status && epoch != epoch_of(partitions[index]) && !search.is_done()) {
      const auto fetched = co_await exchange.ask<Fetches>([&](auto done) {
        exchange.streams().read(exchange.caller(), {{partitions[index], {{search.probe()}}, 1}}, {},
                                std::move(done));
      });
      status = search.learn(fetched.front());
    }
    answer.end_offset = search.epoch_end().value;
    if (!status) answer = {code_of(status.error()), answer.partition};
  }
  exchange.respond(response);
}

}  // namespace

Handlers offsets_handlers() {
  return {serves<list_offsets>(1, 11), serves<offset_for_leader_epoch>(2, 4)};
}

}  // namespace weir::kafka
