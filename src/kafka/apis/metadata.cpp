#include "kafka_wire/metadata.hpp"

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/log.hpp"
#include "catalog/catalog.hpp"
#include "kafka/error_codes.hpp"
#include "kafka/handlers.hpp"
#include "kafka/offsets_topic.hpp"
#include "kafka/operations.hpp"
#include "kafka_wire/describe_cluster.hpp"
#include "kafka_wire/describe_topic_partitions.hpp"
#include "kafka_wire/find_coordinator.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using Created = Result<streams::StreamHandle>;

struct Asked {
  std::optional<ByteView> name;
  Uuid id;
  Topic topic;
};

std::string cluster_name(const Exchange& exchange) {
  return fmt::format("{:016x}", exchange.streams().cluster_id());
}

/// Whether the offsets topic must be made before the request is answered.
bool lacks_offsets_topic(const Exchange& exchange, const auto& topics) {
  const auto is_named = [](const auto& topic) { return topic.name == streams::offsets_topic_name; };
  return std::ranges::any_of(topics, is_named) &&
         !streams::find_topic(exchange.streams(), exchange.caller(), streams::offsets_topic_name);
}

/// If this fails, the topic is reported as unknown, and clients ask again.
auto create_offsets_topic(const Exchange& exchange) {
  return exchange.ask<Created>([&streams = exchange.streams()](auto done) {
    streams::create_offsets_topic(streams, std::move(done));
  });
}

std::vector<Asked> find_topics(const Exchange& exchange, const MetadataRequest& request) {
  std::vector<Asked> topics;
  // Version 0 has no null, and asks for every topic by naming none.
  if (!request.topics || (exchange.version() == 0 && request.topics->empty())) {
    auto streams = streams::list_topics(exchange.streams(), exchange.caller());
    topics.reserve(streams.size());
    for (auto& stream : streams) topics.push_back({.topic = {std::move(stream)}});
    return topics;
  }
  absl::flat_hash_set<std::tuple<ByteView, uint64_t, uint64_t>> seen;
  for (const auto& [id, given_name] : *request.topics) {
    const ByteView name = given_name.value_or("");
    if (!seen.emplace(name, id.high, id.low).second) continue;
    topics.push_back({id == Uuid() ? std::optional(name) : std::nullopt, id,
                      find_described_topic(exchange.streams(), exchange.caller(), name, id)});
  }
  return topics;
}

void describe_partitions(const streams::Stream& stream,
                         MetadataResponse::MetadataResponseTopic& topic) {
  topic.partitions.reserve(stream.partition_count());
  for (const catalog::Segment& segment : stream.segments) {
    for (int32_t step = 0; step < segment.partition_count; ++step) {
      topic.partitions.push_back({.partition_index = segment.first_partition.value + step,
                                  .leader_id = Broker::node_id,
                                  .leader_epoch = segment.leader_epoch.value,
                                  .replica_nodes = {Broker::node_id},
                                  .isr_nodes = {Broker::node_id}});
    }
  }
}

void respond_with(Exchange& exchange, const MetadataRequest& request,
                  const std::vector<Asked>& topics) {
  const Broker& broker = exchange.broker();
  const std::string cluster = cluster_name(exchange);
  MetadataResponse response{
      .brokers = {{Broker::node_id, broker.advertised.host, broker.advertised.port}},
      .cluster_id = cluster,
      .controller_id = Broker::node_id};
  if (request.include_cluster_authorized_operations) {
    response.cluster_authorized_operations = cluster_operations;
  }
  size_t partitions = 0;
  response.topics.reserve(topics.size());
  for (const Asked& asked : topics) {
    const streams::StreamHandle& stream = asked.topic.stream;
    if (!stream) {
      response.topics.emplace_back(asked.topic.missing, asked.name, asked.id);
      continue;
    }
    auto& topic =
        response.topics.emplace_back(Code::none, stream->name, topic_id(broker.streams, stream->id),
                                     stream->tenant == catalog::system_tenant);
    if (request.include_topic_authorized_operations) {
      topic.topic_authorized_operations = topic_operations;
    }
    partitions += stream->partition_count();
    if (partitions <= broker.limits.max_metadata_partitions) {
      describe_partitions(*stream, topic);
    } else {
      topic.error_code = Code::policy_violation;
    }
  }
  if (partitions > broker.limits.max_metadata_partitions) {
    log::warning("a metadata request passes max-metadata-partitions; ask for fewer topics",
                 {{"partitions", partitions}, {"limit", broker.limits.max_metadata_partitions}});
  }
  exchange.respond(response);
}

Handling metadata(Exchange exchange, MetadataRequest request) {
  streams::Streams& streams = exchange.streams();
  if (request.topics && lacks_offsets_topic(exchange, *request.topics))
    co_await create_offsets_topic(exchange);
  std::vector<Asked> topics = find_topics(exchange, request);
  std::vector<Asked*> missing;
  for (Asked& asked : topics) {
    if (asked.topic.stream || !asked.name || asked.name == streams::offsets_topic_name) continue;
    const Status allowed = streams.check_create(exchange.caller(), *asked.name, 1);
    if (!allowed && allowed.error().code == ErrorCode::invalid_stream_name) {
      asked.topic.missing = Code::invalid_topic;
    } else if (request.allow_auto_topic_creation && exchange.broker().creates_on_first_use) {
      missing.push_back(&asked);
    }
  }

  Gather<Created> creating(exchange, missing.size());
  for (size_t index = 0; index < missing.size(); ++index) {
    streams.create(exchange.caller(), std::string(*missing[index]->name),
                   streams.options().default_partitions, {}, creating.callback(index));
  }
  const std::vector<Created> created = co_await creating.all();
  for (size_t index = 0; index < missing.size(); ++index) {
    // Looking again also finds a stream that another client created first.
    Topic& topic = missing[index]->topic;
    topic = find_described_topic(streams, exchange.caller(), *missing[index]->name);
    if (topic.stream || created[index]) continue;
    const Error& error = created[index].error();
    log::warning("cannot create a stream on first use", {{"error", error.message}});
    topic.missing =
        error.code == ErrorCode::limit_exceeded ? code_of(error) : Code::leader_not_available;
  }
  respond_with(exchange, request, topics);
}

using Page = DescribeTopicPartitionsResponse;
constexpr int32_t max_page_partitions = 2'000;

/// Sorted by name, from `first` on, and enough for a page.
std::vector<Asked> find_topics(const Exchange& exchange,
                               const DescribeTopicPartitionsRequest& request, ByteView first) {
  std::vector<Asked> topics;
  if (request.topics.empty()) {
    if (auto stream = streams::find_topic(exchange.streams(), exchange.caller(), first))
      topics.push_back({stream->name, {}, {stream}});
    // One more than can fit gives the next page its cursor.
    for (auto& stream : streams::list_topics(exchange.streams(), exchange.caller(), {},
                                             {first, max_page_partitions + 1})) {
      topics.push_back({stream->name, {}, {stream}});
    }
    return topics;
  }
  absl::btree_set<ByteView> names;
  for (const auto& [name] : request.topics) {
    if (name >= first) names.insert(name);
  }
  for (const ByteView name : names) {
    Topic& topic =
        topics
            .emplace_back(name, Uuid(),
                          find_described_topic(exchange.streams(), exchange.caller(), name))
            .topic;
    if (!catalog::check_stream_name(name)) topic.missing = Code::invalid_topic;
  }
  return topics;
}

/// Adds partitions from `next` on while the page has room, and says where the next page starts.
void add_to_page(const Exchange& exchange, const streams::Stream& stream, int32_t next,
                 int32_t& room, Page& page) {
  auto& topic =
      page.topics.emplace_back(Code::none, stream.name, topic_id(exchange.streams(), stream.id),
                               stream.tenant == catalog::system_tenant);
  topic.topic_authorized_operations = topic_operations;
  for (; next < stream.partition_count() && room > 0; ++next, --room) {
    topic.partitions.push_back(
        {.partition_index = next,
         .leader_id = Broker::node_id,
         .leader_epoch = stream.segment_of(PartitionId(next))->leader_epoch.value,
         .replica_nodes = {Broker::node_id},
         .isr_nodes = {Broker::node_id},
         .eligible_leader_replicas = std::vector<int32_t>(),
         .last_known_elr = std::vector<int32_t>()});
  }
  if (next < stream.partition_count()) page.next_cursor = {stream.name, next};
}

Handling describe_topic_partitions(Exchange exchange, DescribeTopicPartitionsRequest request) {
  if (lacks_offsets_topic(exchange, request.topics)) co_await create_offsets_topic(exchange);
  const auto [first_name, first_partition] =
      request.cursor.value_or(DescribeTopicPartitionsRequest::Cursor());
  const std::vector<Asked> topics = find_topics(exchange, request, first_name);
  Page page;
  const bool names_cursor =
      request.topics.empty() || (!topics.empty() && topics.front().name == first_name);
  if (request.cursor && (first_partition < 0 || !names_cursor)) {
    for (const auto& [name] : request.topics) page.topics.emplace_back(Code::invalid_request, name);
    co_return exchange.respond(page);
  }
  int32_t room = std::clamp(request.response_partition_limit, 1, max_page_partitions);
  for (const auto& [name, id, topic] : topics) {
    if (room == 0 && !page.next_cursor) page.next_cursor = {*name, 0};
    if (page.next_cursor) break;
    if (topic.stream) {
      add_to_page(exchange, *topic.stream, name == first_name ? first_partition : 0, room, page);
    } else {
      page.topics.emplace_back(topic.missing, name);
    }
  }
  exchange.respond(page);
}

void describe_cluster(Exchange exchange, DescribeClusterRequest request) {
  constexpr int8_t brokers = 1;
  constexpr int8_t controllers = 2;
  if (request.endpoint_type != brokers) {
    return exchange.respond(DescribeClusterResponse{
        .error_code = request.endpoint_type == controllers ? Code::mismatched_endpoint_type
                                                           : Code::unsupported_endpoint_type,
        .error_message = "this is a broker's address; use it as a bootstrap server"});
  }
  const net::Address& address = exchange.broker().advertised;
  const std::string cluster = cluster_name(exchange);
  DescribeClusterResponse response{.cluster_id = cluster,
                                   .controller_id = Broker::node_id,
                                   .brokers = {{Broker::node_id, address.host, address.port}}};
  if (request.include_cluster_authorized_operations) {
    response.cluster_authorized_operations = cluster_operations;
  }
  exchange.respond(response);
}

void find_coordinator(Exchange exchange, FindCoordinatorRequest request) {
  // The key types are group, transactional id and share partition. This broker has them all.
  constexpr int8_t last_key_type = 2;
  const net::Address& address = exchange.broker().advertised;
  FindCoordinatorResponse response{.error_message = std::nullopt,
                                   .node_id = Broker::node_id,
                                   .host = address.host,
                                   .port = address.port};
  if (request.key_type < 0 || request.key_type > last_key_type) {
    response = {.error_code = Code::invalid_request,
                .error_message = "only groups, transactions and share partitions have coordinators",
                .node_id = -1,
                .port = -1};
  }
  for (const ByteView key : request.coordinator_keys) {
    response.coordinators.emplace_back(key, response.node_id, response.host, response.port,
                                       response.error_code, response.error_message);
  }
  exchange.respond(response);
}

}  // namespace

Handlers metadata_handlers() {
  return {
      serves<metadata>(0, 13),
      serves<describe_topic_partitions>(0, 0),
      serves<describe_cluster>(0, 2),
      serves<find_coordinator>(0, 6),
  };
}

}  // namespace weir::kafka
