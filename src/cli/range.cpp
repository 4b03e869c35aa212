#include "cli/range.hpp"

#include <algorithm>
#include <deque>
#include <span>

namespace weir::cli {
namespace {

Result<Offsets> offsets_at(const KafkaClient& consumer, const std::vector<int32_t>& partitions,
                           int64_t time) {
  Offsets times;
  for (const int32_t partition : partitions) times[partition] = time;
  const PartitionList list = list_of(consumer.stream(), times);
  WEIR_TRY(consumer.check_read(
      rd_kafka_offsets_for_times(consumer.handle(), list.get(), KafkaClient::request_timeout_ms)));
  for (const auto& entry : std::span(list->elems, list->cnt)) {
    WEIR_TRY(consumer.check_read(entry.err));
  }
  return offsets_in(*list);
}

/// The offsets of the last `count` records that each partition has in `range`.
Result<std::map<int32_t, std::deque<int64_t>>> last_offsets(const KafkaClient& consumer,
                                                            Range range, int64_t count) {
  rd_kafka_t* const handle = consumer.handle();
  WEIR_TRY(
      consumer.check_read(rd_kafka_assign(handle, list_of(consumer.stream(), range.starts).get())));
  std::map<int32_t, std::deque<int64_t>> found;
  while (!range.starts.empty()) {
    const Message message(rd_kafka_consumer_poll(handle, 3 * KafkaClient::request_timeout_ms));
    if (!message) WEIR_TRY(consumer.check_read(RD_KAFKA_RESP_ERR__TIMED_OUT));
    const bool is_at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (!is_at_end) WEIR_TRY(consumer.check_read(message->err));
    const int64_t end = range.ends[message->partition];
    if (is_at_end || message->offset + 1 >= end) range.starts.erase(message->partition);
    if (is_at_end || message->offset >= end) continue;
    std::deque<int64_t>& offsets = found[message->partition];
    offsets.push_back(message->offset);
    if (std::ssize(offsets) > count) offsets.pop_front();
  }
  WEIR_TRY(consumer.check_read(rd_kafka_assign(handle, nullptr)));
  return found;
}

/// Moves each start up to the last `count` records. Transactions and compaction leave offsets
/// without a record, so this reads ever further back until it has seen enough.
Status keep_last(const KafkaClient& consumer, Range& range, int64_t count) {
  Offsets unsettled;
  for (const auto& [partition, start] : range.starts) {
    if (range.ends[partition] - start > count) unsettled[partition] = start;
  }
  for (int64_t span = count; !unsettled.empty(); span = std::min(span, INT64_MAX / 8) * 8) {
    Range tail{.ends = range.ends};
    for (const auto& [partition, start] : unsettled) {
      tail.starts[partition] = std::max(start, range.ends[partition] - span);
    }
    WEIR_LET(found, last_offsets(consumer, tail, count));
    for (const auto& [partition, start] : tail.starts) {
      if (std::ssize(found[partition]) == count) range.starts[partition] = found[partition].front();
      if (range.starts[partition] >= start) unsettled.erase(partition);
    }
  }
  return {};
}

}  // namespace

KafkaProperties reader_properties(const ServerDescription& server) {
  // librdkafka wants a group's name even from a consumer that never joins or commits.
  return {{"group.id", "weir-consume"},
          {"enable.auto.commit", "false"},
          {"enable.auto.offset.store", "false"},
          {"auto.offset.reset", "earliest"},
          {"isolation.level", "read_committed"},
          {"enable.partition.eof", "true"},
          {"fetch.wait.max.ms", "10"},
          {"fetch.queue.backoff.ms", "10"},
          {"check.crcs", "true"},
          {"receive.message.max.bytes", std::to_string(server.max_batch_bytes + 100 * mib)}};
}

Result<Range> find_range(const KafkaClient& consumer, std::optional<int32_t> only,
                         StartPosition from, std::optional<StartPosition> to) {
  if (to) {
    WEIR_LET(range, find_range(consumer, only, from));
    WEIR_LET(rest, find_range(consumer, only, *to));
    range.ends = std::move(rest.starts);
    return range;
  }
  using Kind = StartPosition::Kind;
  if (from.kind == Kind::before_end && from.value == 0) from.kind = Kind::end;
  const auto [kind, value] = from;
  WEIR_LET(partitions, consumer.partitions(only));
  WEIR_LET(ends, offsets_at(consumer, partitions, RD_KAFKA_OFFSET_END));
  WEIR_LET(starts, offsets_at(consumer, partitions,
                              kind == Kind::time ? value : RD_KAFKA_OFFSET_BEGINNING));
  for (auto& [partition, start] : starts) {
    if (kind == Kind::end || start < 0) start = ends[partition];
    if (kind == Kind::offset) start = std::max(start, value);
    start = std::min(start, ends[partition]);
  }
  Range range{std::move(starts), std::move(ends)};
  if (kind == Kind::before_end) WEIR_TRY(keep_last(consumer, range, value));
  return range;
}

}  // namespace weir::cli
