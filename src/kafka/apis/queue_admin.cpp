#include <algorithm>

#include "kafka/error_codes.hpp"
#include "kafka/group_calls.hpp"
#include "kafka/handlers.hpp"
#include "kafka/topics.hpp"
#include "kafka_wire/alter_share_group_offsets.hpp"
#include "kafka_wire/delete_share_group_offsets.hpp"
#include "kafka_wire/describe_share_group_offsets.hpp"
#include "queues/service.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using queues::Progress;
using DescribedTopic = DescribeShareGroupOffsetsResponse::DescribeShareGroupOffsetsResponseTopic;
using DescribedPartition =
    DescribeShareGroupOffsetsResponse::DescribeShareGroupOffsetsResponsePartition;
using AskedTopic = DescribeShareGroupOffsetsRequest::DescribeShareGroupOffsetsRequestTopic;

Uuid id_of(const Exchange& exchange, const streams::StreamHandle& stream) {
  return stream ? topic_id(exchange.streams(), stream->id) : Uuid();
}

streams::PartitionKey progress_key(const Progress& progress) {
  return {progress.stream->id, progress.partition};
}

DescribedPartition describe(const Progress& progress) {
  return {progress.partition.value, progress.start.value,
          progress.stream->segment_of(progress.partition)->leader_epoch.value, progress.lag};
}

std::vector<DescribedTopic> describe_all(const Exchange& exchange,
                                         std::span<const Progress> known) {
  std::vector<DescribedTopic> topics;
  for (const Progress& progress : known) {
    const Uuid id = id_of(exchange, progress.stream);
    if (topics.empty() || topics.back().topic_id != id)
      topics.emplace_back(progress.stream->name, id);
    topics.back().partitions.push_back(describe(progress));
  }
  return topics;
}

DescribedTopic describe_named(const Exchange& exchange, const AskedTopic& asked,
                              std::span<const Progress> known) {
  const streams::StreamHandle stream = exchange.streams().find(exchange.caller(), asked.topic_name);
  DescribedTopic topic{asked.topic_name, id_of(exchange, stream)};
  for (const int32_t index : asked.partitions) {
    topic.partitions.push_back({.partition_index = index, .start_offset = -1});
    if (!stream) continue;
    const streams::PartitionKey key{stream->id, PartitionId(index)};
    const auto found = std::ranges::lower_bound(known, key, {}, progress_key);
    if (found != known.end() && progress_key(*found) == key)
      topic.partitions.back() = describe(*found);
  }
  return topic;
}

Handling describe_offsets(Exchange exchange, DescribeShareGroupOffsetsRequest request) {
  DescribeShareGroupOffsetsResponse response;
  std::map<ByteView, std::vector<Progress>> progress;
  size_t listed = 0;
  for (const auto& [name, topics] : request.groups) {
    auto& described = response.groups.emplace_back(name);
    if (!progress.contains(name)) {
      progress[name] = co_await exchange.ask<std::vector<Progress>>([&](auto done) {
        exchange.broker().queues.progress(exchange.caller().tenant, std::string(name),
                                          std::move(done));
      });
    }
    if (topics) {
      for (const AskedTopic& asked : *topics) {
        described.topics.push_back(describe_named(exchange, asked, progress[name]));
      }
    } else if (listed <= exchange.broker().limits.max_metadata_partitions) {
      listed += progress[name].size();
      described.topics = describe_all(exchange, progress[name]);
    } else {
      described.error_code = Code::policy_violation;
      described.error_message = "the reply is over max-metadata-partitions; ask for fewer groups";
    }
  }
  exchange.respond(response);
}

template <typename Response>
Response failed(const Error& error) {
  // Admin clients retry this code, and would give up on the one for producers.
  const bool may_retry = error.code != ErrorCode::limit_exceeded;
  return {.error_code = may_retry ? Code::coordinator_not_available : code_of(error),
          .error_message = error.message};
}

Handling alter_offsets(Exchange exchange, AlterShareGroupOffsetsRequest request) {
  const groups::GroupKey group = group_key(exchange, request.group_id);
  AlterShareGroupOffsetsResponse response;
  response.error_code =
      co_await ask_group<Code>(exchange, group, [&](auto& coordinator, Instant now, auto done) {
        coordinator.create_share_group(now, group, std::move(done));
      });
  if (response.error_code != Code::none) co_return exchange.respond(response);
  std::vector<std::pair<streams::PartitionKey, Offset>> starts;
  for (const auto& [name, partitions] : request.topics) {
    const Topic topic = Topic::find(exchange.streams(), exchange.caller(), name);
    auto& altered = response.responses.emplace_back(name, id_of(exchange, topic.stream));
    for (const auto& [index, start] : partitions) {
      if (altered.partitions.emplace_back(index, topic.check(index)).error_code != Code::none)
        continue;
      starts.emplace_back(streams::PartitionKey{topic.stream->id, PartitionId(index)},
                          Offset(start));
    }
  }
  const Status stored = co_await exchange.ask<Status>(
      [&](auto done) { exchange.broker().queues.seek(group, std::move(starts), std::move(done)); });
  exchange.respond(stored ? response : failed<AlterShareGroupOffsetsResponse>(stored.error()));
}

Handling delete_offsets(Exchange exchange, DeleteShareGroupOffsetsRequest request) {
  const groups::GroupKey group = group_key(exchange, request.group_id);
  DeleteShareGroupOffsetsResponse response{.error_code = Code::invalid_group_id};
  if (group.name.empty()) co_return exchange.respond(response);
  response.error_code = co_await ask_group<Code>(
      exchange, group,
      [&](auto& coordinator, Instant, auto done) { done(coordinator.check_share_group(group)); });
  if (response.error_code != Code::none) co_return exchange.respond(response);
  std::vector<StreamId> named;
  for (const auto& [name] : request.topics) {
    const streams::StreamHandle stream = exchange.streams().find(exchange.caller(), name);
    response.responses.emplace_back(name, id_of(exchange, stream));
    if (stream) named.push_back(stream->id);
  }
  const auto erased = co_await exchange.ask<Result<std::vector<StreamId>>>([&](auto done) {
    exchange.broker().queues.erase_streams(group, std::move(named), std::move(done));
  });
  if (!erased) co_return exchange.respond(failed<DeleteShareGroupOffsetsResponse>(erased.error()));
  for (auto& topic : response.responses) {
    if (topic.topic_id != Uuid() &&
        std::ranges::binary_search(*erased, StreamId(topic.topic_id.low))) {
      continue;
    }
    topic = {topic.topic_name, Uuid(), Code::unknown_topic_or_partition,
             "the group has no offsets in such a topic"};
  }
  exchange.respond(response);
}

}  // namespace

Handlers queue_admin_handlers() {
  return {serves<describe_offsets>(0, 1), serves<alter_offsets>(0, 0),
          serves<delete_offsets>(0, 0)};
}

}  // namespace weir::kafka
