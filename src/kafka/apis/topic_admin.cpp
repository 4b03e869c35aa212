#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "kafka/configs.hpp"
#include "kafka/error_codes.hpp"
#include "kafka/handlers.hpp"
#include "kafka/offsets_topic.hpp"
#include "kafka_wire/create_partitions.hpp"
#include "kafka_wire/create_topics.hpp"
#include "kafka_wire/delete_records.hpp"
#include "kafka_wire/delete_topics.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using NewTopic = CreateTopicsRequest::CreatableTopic;
using Created = Result<streams::StreamHandle>;

struct TopicRefusal {
  Code code;
  std::string message;
};

TopicRefusal refusal_of(const Error& error) { return {code_of(error), error.message}; }

template <typename Answer>
void report(const std::optional<TopicRefusal>& refusal, Answer& answer) {
  answer.error_message.reset();
  if (!refusal) return;
  answer.error_code = refusal->code;
  answer.error_message = refusal->message;
}

/// The names that occur more than once.
template <typename Named>
absl::flat_hash_set<ByteView> repeated_names(const std::vector<Named>& topics) {
  absl::flat_hash_set<ByteView> seen;
  absl::flat_hash_set<ByteView> repeated;
  for (const Named& topic : topics) {
    if (!seen.insert(topic.name).second) repeated.insert(topic.name);
  }
  return repeated;
}

TopicRefusal named_twice() { return {Code::invalid_request, "the request names this topic twice"}; }

/// As in Kafka, the last value given for a name counts.
Result<catalog::StreamConfig> config_of(const NewTopic& topic) {
  std::map<ByteView, ByteView> values;
  for (const auto& [name, value] : topic.configs) {
    if (!value) return fail(ErrorCode::invalid_config, "{:.200} has no value; give it one", name);
    values[name] = *value;
  }
  streams::Settings settings;
  for (const auto& [name, value] : values)
    settings.push_back({std::string(name), std::string(value)});
  return catalog::reconfigure(catalog::StreamConfig(), catalog::reset_to(std::move(settings)));
}

std::optional<TopicRefusal> check_replicas(const NewTopic& topic) {
  if (topic.assignments.empty()) {
    if (topic.replication_factor == -1 || topic.replication_factor == 1) return std::nullopt;
    // Applications ask for 3 by habit, and could not start otherwise.
    if (topic.replication_factor == 3) return std::nullopt;
    return TopicRefusal{Code::invalid_replication_factor,
                        fmt::format("the replication factor is {}; use -1 for the server's own",
                                    topic.replication_factor)};
  }
  if (topic.num_partitions != -1 || topic.replication_factor != -1) {
    return TopicRefusal{
        Code::invalid_request,
        "give either replica assignments, or a partition count and replication factor"};
  }
  std::vector<bool> assigned(topic.assignments.size());
  for (const auto& [partition, brokers] : topic.assignments) {
    if (partition < 0 || partition >= std::ssize(assigned) || assigned[partition] ||
        brokers != std::vector{Broker::node_id}) {
      return TopicRefusal{Code::invalid_replica_assignment,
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

/// A topic to be created: its settings, or why it will not be.
struct Creation {
  std::optional<TopicRefusal> refusal;
  streams::Settings settings;
};

Creation check_topic(const Exchange& exchange, const NewTopic& topic) {
  if (topic.name == streams::offsets_topic_name) {
    return {
        TopicRefusal{Code::topic_already_exists, "this name is the server's own; choose another"}};
  }
  const Status allowed = exchange.streams().check_create(exchange.caller(), topic.name,
                                                         partition_count(exchange, topic));
  if (!allowed) return {refusal_of(allowed.error())};
  auto config = config_of(topic);
  if (!config) return {refusal_of(config.error())};
  return {check_replicas(topic), std::move(config->settings)};
}

void list_configs(const Configs& configs, const streams::Settings& settings,
                  CreateTopicsResponse::CreatableTopicResult& result) {
  auto& listed = result.configs.emplace();
  for (const catalog::ConfigDescription& config : configs.of_topics()) {
    const std::string* const set = catalog::find_setting(settings, config.name);
    const ConfigSource source = set != nullptr ? ConfigSource::topic : ConfigSource::default_value;
    listed.push_back({.name = config.name,
                      .value = set != nullptr ? *set : config.default_value,
                      .config_source = std::to_underlying(source)});
  }
}

Handling create_topics(Exchange exchange, CreateTopicsRequest request) {
  const auto repeated = repeated_names(request.topics);
  std::vector<Creation> creations;
  Gather<Created> creating(exchange, request.topics.size());
  for (size_t index = 0; index < request.topics.size(); ++index) {
    const NewTopic& topic = request.topics[index];
    const Creation& creation = creations.emplace_back(
        repeated.contains(topic.name) ? Creation{named_twice()} : check_topic(exchange, topic));
    if (creation.refusal || request.validate_only) {
      creating.callback(index)(nullptr);
    } else {
      exchange.streams().create(exchange.caller(), std::string(topic.name),
                                partition_count(exchange, topic), creation.settings,
                                creating.callback(index));
    }
  }
  const std::vector<Created> created = co_await creating.all();

  const Configs configs(exchange.broker());
  CreateTopicsResponse response;
  for (size_t index = 0; index < request.topics.size(); ++index) {
    auto& result = response.topics.emplace_back(request.topics[index].name);
    auto& [refusal, settings] = creations[index];
    const Created& stream = created[index];
    if (!stream) refusal = refusal_of(stream.error());
    report(refusal, result);
    if (refusal) continue;
    if (*stream) result.topic_id = topic_id(exchange.streams(), (*stream)->id);
    result.num_partitions = partition_count(exchange, request.topics[index]);
    result.replication_factor = 1;
    if (index < max_described_resources) {
      list_configs(configs, settings, result);
    } else {
      result.topic_config_error_code = Code::policy_violation;
    }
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
    const Topic topic =
        find_described_topic(exchange.streams(), exchange.caller(), name.value_or(""), id);
    if (name.has_value() == (id != Uuid())) {
      result.error_code = Code::invalid_request;
      result.error_message = "give either a topic's name or its id";
    } else if (!topic.stream) {
      result.error_code = topic.missing;
    } else {
      result.name = streams.emplace_back(topic.stream)->name;
      result.topic_id = topic_id(exchange.streams(), topic.stream->id);
      // The offsets topic holds nothing, and deleting it only takes it out of listings again.
      const bool is_own = topic.stream->tenant == exchange.caller().tenant;
      exchange.streams().remove(is_own ? exchange.caller() : Caller{topic.stream->tenant},
                                topic.stream->id,
                                is_own ? streams::Removal::restorable : streams::Removal::purge,
                                removing.callback(index));
      continue;
    }
    removing.callback(index)({});
  }
  const std::vector<Status> removed = co_await removing.all();
  for (size_t index = 0; index < removed.size(); ++index) {
    kafka::report(removed[index], response.responses[index]);
  }
  exchange.respond(response);
}

std::optional<TopicRefusal> check_growth(
    const Topic& topic, const CreatePartitionsRequest::CreatePartitionsTopic& asked) {
  if (!topic.stream) return TopicRefusal{topic.missing, "there is no stream of this name"};
  const int64_t added = int64_t{asked.count} - topic.stream->partition_count();
  const auto is_here = [](const auto& one) {
    return one.broker_ids == std::vector{Broker::node_id};
  };
  if (!asked.assignments || added <= 0 ||
      (std::ssize(*asked.assignments) == added &&
       std::ranges::all_of(*asked.assignments, is_here))) {
    return std::nullopt;
  }
  return TopicRefusal{Code::invalid_replica_assignment,
                      fmt::format("assign each of the {} new partitions to broker {} alone", added,
                                  Broker::node_id)};
}

Handling create_partitions(Exchange exchange, CreatePartitionsRequest request) {
  const auto repeated = repeated_names(request.topics);
  // A name that is repeated is answered once.
  absl::flat_hash_set<ByteView> seen;
  std::erase_if(request.topics, [&](const auto& topic) { return !seen.insert(topic.name).second; });
  std::vector<std::optional<TopicRefusal>> refusals;
  Gather<Status> growing(exchange, request.topics.size());
  for (size_t index = 0; index < request.topics.size(); ++index) {
    const auto& asked = request.topics[index];
    const Topic topic = Topic::find(exchange.streams(), exchange.caller(), asked.name);
    if (refusals.emplace_back(repeated.contains(asked.name) ? named_twice()
                                                            : check_growth(topic, asked))) {
      growing.callback(index)({});
    } else {
      exchange.streams().add_partitions(exchange.caller(), topic.stream->id, asked.count,
                                        request.validate_only, growing.callback(index));
    }
  }
  const std::vector<Status> grown = co_await growing.all();
  CreatePartitionsResponse response;
  for (size_t index = 0; index < grown.size(); ++index) {
    if (!grown[index]) refusals[index] = refusal_of(grown[index].error());
    report(refusals[index], response.results.emplace_back(request.topics[index].name));
  }
  exchange.respond(response);
}

/// The partitions of a DeleteRecords request that may be trimmed, and their places in its response.
struct Trims {
  DeleteRecordsResponse response;
  std::vector<streams::StreamHandle> streams;
  std::vector<streams::PartitionRef> partitions;
  std::vector<int64_t> offsets;
  std::vector<DeleteRecordsResponse::DeleteRecordsPartitionResult*> answers;
};

/// In a DeleteRecords request, stands for the partition's end.
constexpr int64_t end_offset = -1;

Code check_trim(const Topic& topic, int32_t partition, int64_t offset) {
  if (const Code code = topic.check(partition); code != Code::none) return code;
  if (topic.stream->config.compacts && !topic.stream->config.deletes) return Code::policy_violation;
  return offset < end_offset ? Code::offset_out_of_range : Code::none;
}

Trims plan_trims(const Exchange& exchange, const DeleteRecordsRequest& request) {
  Trims trims;
  trims.response.topics.reserve(request.topics.size());
  for (const auto& [name, partitions] : request.topics) {
    Topic topic = Topic::find(exchange.streams(), exchange.caller(), name);
    auto& answers = trims.response.topics.emplace_back(name).partitions;
    answers.reserve(partitions.size());
    for (const auto& [index, offset] : partitions) {
      const Code code = check_trim(topic, index, offset);
      auto& answer = answers.emplace_back(index, -1, code);
      if (code != Code::none) continue;
      trims.partitions.push_back(topic.at(index));
      trims.offsets.push_back(offset);
      trims.answers.push_back(&answer);
    }
    trims.streams.push_back(std::move(topic.stream));
  }
  return trims;
}

Handling delete_records(Exchange exchange, DeleteRecordsRequest request) {
  Trims trims = plan_trims(exchange, request);
  const auto held = co_await exchange.ask<std::vector<Result<streams::Holding>>>([&](auto done) {
    exchange.streams().offsets(exchange.caller(), trims.partitions, std::move(done));
  });
  Gather<Status> trimming(exchange, held.size());
  for (size_t index = 0; index < held.size(); ++index) {
    if (!held[index]) {
      trimming.callback(index)(std::unexpected(held[index].error()));
      continue;
    }
    int64_t& offset = trims.offsets[index];
    offset =
        offset == end_offset ? held[index]->end.value : std::max(offset, held[index]->first.value);
    // Even a trim that changes nothing is stored: an earlier one may not be durable yet.
    exchange.streams().trim(exchange.caller(), trims.partitions[index], Offset(offset),
                            trimming.callback(index));
  }
  const std::vector<Status> trimmed = co_await trimming.all();
  for (size_t index = 0; index < trimmed.size(); ++index) {
    if (trimmed[index]) {
      trims.answers[index]->low_watermark = trims.offsets[index];
    } else {
      trims.answers[index]->error_code = code_of(trimmed[index].error());
    }
  }
  exchange.respond(trims.response);
}

}  // namespace

Handlers topic_admin_handlers() {
  return {serves<create_topics>(2, 7), serves<delete_topics>(1, 6), serves<create_partitions>(0, 3),
          serves<delete_records>(0, 2)};
}

}  // namespace weir::kafka
