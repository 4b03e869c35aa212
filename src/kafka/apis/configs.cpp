#include "kafka_wire/describe_configs.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "kafka/configs.hpp"
#include "kafka/handlers.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using Resource = DescribeConfigsRequest::DescribeConfigsResource;
using Described = DescribeConfigsResponse::DescribeConfigsResult;

constexpr int8_t topic_resource = 2;
constexpr int8_t broker_resource = 4;
constexpr int8_t default_config_source = 5;

void list(const std::vector<Config>& configs, const Resource& resource, Described& described) {
  const auto& wanted = resource.configuration_keys;
  for (const auto& [name, value, type] : configs) {
    if (wanted && !wanted->empty() && !std::ranges::contains(*wanted, name)) continue;
    described.configs.push_back({.name = name,
                                 .value = value,
                                 .read_only = true,
                                 .config_source = default_config_source,
                                 .config_type = std::to_underlying(type),
                                 .documentation = std::nullopt});
  }
}

void describe_configs(Exchange exchange, DescribeConfigsRequest request) {
  const streams::Streams& streams = exchange.streams();
  const std::vector<Config> of_topics = topic_configs(streams.options());
  const std::vector<Config> of_broker = broker_configs(streams.options());
  DescribeConfigsResponse response;
  // Each resource once, so that repeats cannot multiply the size of the answer.
  absl::flat_hash_set<std::pair<int8_t, ByteView>> seen;
  for (const Resource& resource : request.resources) {
    const int8_t type = resource.resource_type;
    const ByteView name = resource.resource_name;
    if (!seen.emplace(type, name).second) continue;
    Described& described = response.results.emplace_back(Code::none, std::nullopt, type, name);
    if (type == topic_resource && streams.find(exchange.caller(), name)) {
      list(of_topics, resource, described);
    } else if (type == topic_resource) {
      described.error_code = Code::unknown_topic_or_partition;
    } else if (type == broker_resource && name == std::to_string(Broker::node_id)) {
      list(of_broker, resource, described);
    } else if (type != broker_resource || !name.empty()) {
      // A broker with no name stands for the defaults that were set at run time: there are none.
      described.error_code = Code::invalid_request;
      described.error_message = "only topics and this broker have configs";
    }
  }
  exchange.respond(response);
}

}  // namespace

Handlers configs_handlers() { return {serves<describe_configs>(1, 4)}; }

}  // namespace weir::kafka
