#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>

#include "groups/service.hpp"
#include "kafka/configs.hpp"
#include "kafka/error_codes.hpp"
#include "kafka/handlers.hpp"
#include "kafka/topics.hpp"
#include "kafka_wire/create_topics.hpp"
#include "kafka_wire/delete_topics.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using NewTopic = CreateTopicsRequest::CreatableTopic;
using Created = Result<streams::StreamHandle>;

struct Refusal {
  Code code;
  std::string message;
};

std::optional<Refusal> check_configs(const NewTopic& topic, const std::vector<Config>& in_force) {
  for (const auto& [name, value] : topic.configs) {
    const auto known = std::ranges::find(in_force, name, &Config::name);
    if (known != in_force.end() && value == known->value) continue;
    return Refusal{
        Code::invalid_config,
        fmt::format("the topic config {:.200}={:.200} is not supported; create the topic "
                    "without it",
                    name, value.value_or("null"))};
  }
  return std::nullopt;
}

std::optional<Refusal> check_replicas(const NewTopic& topic) {
  if (topic.assignments.empty()) {
    if (topic.replication_factor == -1 || topic.replication_factor == 1) return std::nullopt;
    // Applications ask for 3 by habit, and could not start otherwise.
    if (topic.replication_factor == 3) return std::nullopt;
    return Refusal{Code::invalid_replication_factor,
                   fmt::format("the replication factor is {}; use -1 for the server's own",
                               topic.replication_factor)};
  }
  if (topic.num_partitions != -1 || topic.replication_factor != -1) {
    return Refusal{Code::invalid_request,
                   "give either replica assignments, or a partition count and replication factor"};
  }
  std::vector<bool> assigned(topic.assignments.size());
  for (const auto& [partition, brokers] : topic.assignments) {
    if (partition < 0 || partition >= std::ssize(assigned) || assigned[partition] ||
        brokers != std::vector{Broker::node_id}) {
      return Refusal{Code::invalid_replica_assignment,
                     fmt::format("assign each partition from 0 up, once, to broker {} alone",
                                 Broker::node_id)};
    }
    assigned[partition] = true;
  }
  return std::nullopt;
}

int32_t partition_count(const Exchange& exchange, const NewTopic& topic) {
  if (!topic.assignments.empty()) return static_cast<int32_t>(topic.assignments.size());
  if (topic.num_partitions != -1) return topic.num_partitions;
  return exchange.streams().options().default_partitions;
}

std::vector<std::optional<Refusal>> check_topics(const Exchange& exchange,
                                                 const std::vector<NewTopic>& topics) {
  const std::vector<Config> configs = topic_configs(exchange.streams().options());
  absl::flat_hash_map<ByteView, int> mentions;
  for (const NewTopic& topic : topics) ++mentions[topic.name];
  const auto check = [&](const NewTopic& topic) -> std::optional<Refusal> {
    if (mentions[topic.name] > 1) {
      return Refusal{Code::invalid_request, "the request names this topic twice"};
    }
    const Status allowed = exchange.streams().check_create(exchange.caller(), topic.name,
                                                           partition_count(exchange, topic));
    if (!allowed) return Refusal{code_of(allowed.error()), allowed.error().message};
    return check_replicas(topic).or_else([&] { return check_configs(topic, configs); });
  };
  std::vector<std::optional<Refusal>> refusals;
  refusals.reserve(topics.size());
  for (const NewTopic& topic : topics) refusals.push_back(check(topic));
  return refusals;
}

Handling create_topics(Exchange exchange, CreateTopicsRequest request) {
  std::vector<std::optional<Refusal>> refusals = check_topics(exchange, request.topics);
  Gather<Created> creating(exchange, request.topics.size());
  for (size_t index = 0; index < request.topics.size(); ++index) {
    const NewTopic& topic = request.topics[index];
    if (refusals[index] || request.validate_only) {
      creating.callback(index)(nullptr);
    } else {
      exchange.streams().create(exchange.caller(), std::string(topic.name),
                                partition_count(exchange, topic), {}, creating.callback(index));
    }
  }
  const std::vector<Created> created = co_await creating.all();

  CreateTopicsResponse response;
  for (size_t index = 0; index < request.topics.size(); ++index) {
    auto& result = response.topics.emplace_back(request.topics[index].name);
    const Created& stream = created[index];
    if (!stream) refusals[index] = Refusal{code_of(stream.error()), stream.error().message};
    if (refusals[index]) {
      result.error_code = refusals[index]->code;
      result.error_message = refusals[index]->message;
      continue;
    }
    if (*stream) result.topic_id = topic_id(exchange.streams(), (*stream)->id);
    result.error_message.reset();
    result.num_partitions = partition_count(exchange, request.topics[index]);
    result.replication_factor = 1;
  }
  exchange.respond(response);
}

Handling delete_topics(Exchange exchange, DeleteTopicsRequest request) {
  for (const ByteView name : request.topic_names) request.topics.emplace_back(name);
  DeleteTopicsResponse response;
  std::vector<streams::StreamHandle> streams;
  Gather<Status> removing(exchange, request.topics.size());
  for (size_t index = 0; index < request.topics.size(); ++index) {
    const auto& [name, id] = request.topics[index];
    auto& result = response.responses.emplace_back(name, id);
    const Topic topic = Topic::find(exchange.streams(), exchange.caller(), name.value_or(""), id);
    if (name.has_value() == (id != Uuid())) {
      result.error_code = Code::invalid_request;
      result.error_message = "give either a topic's name or its id";
    } else if (!topic.stream) {
      result.error_code = topic.missing;
    } else {
      result.name = streams.emplace_back(topic.stream)->name;
      result.topic_id = topic_id(exchange.streams(), topic.stream->id);
      exchange.streams().remove(exchange.caller(), topic.stream->id, streams::Removal::restorable,
                                removing.callback(index));
      continue;
    }
    removing.callback(index)({});
  }
  const std::vector<Status> removed = co_await removing.all();
  for (size_t index = 0; index < removed.size(); ++index) {
    if (removed[index]) continue;
    response.responses[index].error_code = code_of(removed[index].error());
    response.responses[index].error_message = removed[index].error().message;
  }
  if (!streams.empty()) exchange.broker().groups.forget_deleted_streams();
  exchange.respond(response);
}

}  // namespace

Handlers topic_admin_handlers() {
  return {serves<create_topics>(2, 7), serves<delete_topics>(1, 6)};
}

}  // namespace weir::kafka
