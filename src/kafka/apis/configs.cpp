#include "kafka/configs.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <deque>

#include "catalog/catalog.hpp"
#include "kafka/error_codes.hpp"
#include "kafka/handlers.hpp"
#include "kafka_wire/alter_configs.hpp"
#include "kafka_wire/describe_configs.hpp"
#include "kafka_wire/incremental_alter_configs.hpp"
#include "kafka_wire/list_config_resources.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using catalog::ConfigDescription;
using Action = catalog::SettingChange::Action;
using ResourceKey = std::pair<int8_t, ByteView>;

std::string broker_name() { return std::to_string(Broker::node_id); }

std::unexpected<Error> no_configs(int8_t type) {
  return fail(ErrorCode::invalid_argument,
              "resources of type {} have no configs; topics, groups and the broker do", type);
}

Result<streams::StreamHandle> find_topic(const Exchange& exchange, ByteView name) {
  WEIR_TRY(catalog::check_stream_name(name));
  if (auto stream = exchange.streams().find(exchange.caller(), name)) return stream;
  return fail(ErrorCode::unknown_stream, "there is no stream {}", name);
}

/// Builds one response, and keeps alive what it refers to.
class Describer {
 public:
  Describer(const Exchange& exchange, const DescribeConfigsRequest& request)
      : exchange_(exchange), request_(request), configs_(exchange.broker()) {}

  DescribeConfigsResponse describe_all() {
    DescribeConfigsResponse response;
    // Each resource once, so that repeats cannot multiply the size of the answer.
    absl::flat_hash_set<ResourceKey> seen;
    for (const Resource& resource : request_.resources) {
      if (!seen.emplace(resource.resource_type, resource.resource_name).second) continue;
      Described& described = response.results.emplace_back(
          Code::none, std::nullopt, resource.resource_type, resource.resource_name);
      if (seen.size() > max_described_resources) {
        described.error_code = Code::policy_violation;
        described.error_message = "one request describes 20,000 resources at most";
      } else if (Status status = describe(resource, described); !status) {
        described.error_code = code_of(status.error());
        described.error_message = messages_.emplace_back(std::move(status.error().message));
      }
    }
    return response;
  }

 private:
  using Resource = DescribeConfigsRequest::DescribeConfigsResource;
  using Described = DescribeConfigsResponse::DescribeConfigsResult;

  Status describe(const Resource& resource, Described& described) {
    const ByteView name = resource.resource_name;
    switch (static_cast<ResourceType>(resource.resource_type)) {
      case ResourceType::topic: {
        WEIR_LET(stream, find_topic(exchange_, name));
        list(configs_.of_topics(), stream->config.settings, ConfigSource::topic, resource,
             described);
        pins_.push_back(std::move(stream));
        return {};
      }
      case ResourceType::group: {
        if (name.empty()) return fail(ErrorCode::invalid_argument, "the group's name is empty");
        auto config = exchange_.streams().group_config(exchange_.caller(), name);
        list(catalog::group_configs(), config->settings, ConfigSource::group, resource, described);
        pins_.push_back(std::move(config));
        return {};
      }
      case ResourceType::broker:
        // A broker with no name stands for the defaults that were set at run time: there are none.
        if (name.empty()) return {};
        if (name != broker_name()) {
          return fail(ErrorCode::invalid_argument, "the only broker is {}", Broker::node_id);
        }
        list(configs_.of_broker(), {}, ConfigSource::static_broker, resource, described);
        return {};
      default:
        return no_configs(resource.resource_type);
    }
  }

  void list(std::span<const ConfigDescription> configs, const catalog::Settings& settings,
            ConfigSource source, const Resource& resource, Described& described) const {
    constexpr int8_t by_default = std::to_underlying(ConfigSource::default_value);
    const auto& wanted = resource.configuration_keys;
    for (const ConfigDescription& config : configs) {
      if (wanted && !wanted->empty() && !std::ranges::contains(*wanted, config.name)) continue;
      const std::string* const set = catalog::find_setting(settings, config.name);
      auto& listed = described.configs.emplace_back();
      listed.name = config.name;
      listed.value = set != nullptr ? *set : config.default_value;
      listed.read_only = source == ConfigSource::static_broker;
      listed.config_source = set != nullptr ? std::to_underlying(source) : by_default;
      listed.config_type = std::to_underlying(config.type);
      listed.documentation.reset();
      if (request_.include_documentation) listed.documentation = config.effect;
      if (!request_.include_synonyms) continue;
      if (set != nullptr) listed.synonyms.emplace_back(config.name, *set, listed.config_source);
      if (const ByteView name = listed.read_only ? config.name : config.broker_name;
          !name.empty()) {
        listed.synonyms.emplace_back(name, config.default_value, by_default);
      }
    }
  }

  const Exchange& exchange_;
  const DescribeConfigsRequest& request_;
  Configs configs_;
  std::vector<std::shared_ptr<const void>> pins_;
  std::deque<std::string> messages_;
};

void describe_configs(Exchange exchange, DescribeConfigsRequest request) {
  Describer describer(exchange, request);
  exchange.respond(describer.describe_all());
}

Result<Action> action_of(const AlterConfigsRequest::AlterableConfig&) { return Action::set; }

Result<Action> action_of(const IncrementalAlterConfigsRequest::AlterableConfig& config) {
  constexpr std::array actions{Action::set, Action::unset, Action::append, Action::subtract};
  const auto operation = static_cast<uint8_t>(config.config_operation);
  if (operation < actions.size()) return actions[operation];
  return fail(ErrorCode::invalid_argument, "there is no config operation {}", operation);
}

template <typename Request>
Result<streams::Reconfiguration> read_change(
    const Request& request, const typename Request::AlterConfigsResource& resource) {
  streams::Reconfiguration change{.resets = std::is_same_v<Request, AlterConfigsRequest>,
                                  .only_checks = request.validate_only};
  for (const auto& config : resource.configs) {
    WEIR_LET(action, action_of(config));
    if (!config.value && action != Action::unset) {
      return fail(ErrorCode::invalid_argument, "{:.200} has no value; give it one", config.name);
    }
    change.changes.push_back(
        {action, {std::string(config.name), std::string(config.value.value_or(""))}});
  }
  return change;
}

void alter(const Exchange& exchange, ResourceKey resource, streams::Reconfiguration change,
           Callback<Status> done) {
  const auto [type, name] = resource;
  switch (static_cast<ResourceType>(type)) {
    case ResourceType::topic: {
      if (name.empty()) return done(fail(ErrorCode::invalid_argument, "the topic's name is empty"));
      auto stream = find_topic(exchange, name);
      if (!stream) return done(std::unexpected(std::move(stream).error()));
      return exchange.streams().configure(exchange.caller(), (*stream)->id, std::move(change),
                                          std::move(done));
    }
    case ResourceType::group:
      return exchange.streams().configure_group(exchange.caller(), std::string(name),
                                                std::move(change), std::move(done));
    case ResourceType::broker:
      // Nothing is ever set on the broker, so tools that clear something there have their way.
      if (std::ranges::all_of(change.changes,
                              [](const auto& one) { return one.action == Action::unset; }))
        return done({});
      return done(fail(ErrorCode::invalid_argument,
                       "the broker's configs cannot be changed while it runs; configure a topic "
                       "or a group, or see weir serve --help"));
    default:
      return done(no_configs(type));
  }
}

template <typename Request>
Handling alter_configs(Exchange exchange, Request request) {
  absl::flat_hash_map<ResourceKey, int> mentions;
  for (const auto& resource : request.resources)
    ++mentions[{resource.resource_type, resource.resource_name}];
  Gather<Status> altering(exchange, request.resources.size());
  for (size_t index = 0; index < request.resources.size(); ++index) {
    const ResourceKey key{request.resources[index].resource_type,
                          request.resources[index].resource_name};
    auto change = read_change(request, request.resources[index]);
    if (mentions[key] > 1)
      change = fail(ErrorCode::invalid_argument, "the request names this resource twice");
    if (change) {
      alter(exchange, key, std::move(*change), altering.callback(index));
    } else {
      altering.callback(index)(std::unexpected(std::move(change).error()));
    }
  }
  const std::vector<Status> altered = co_await altering.all();

  typename Request::Response response;
  for (size_t index = 0; index < altered.size(); ++index) {
    const auto& resource = request.resources[index];
    report(altered[index],
           response.responses.emplace_back(Code::none, std::nullopt, resource.resource_type,
                                           resource.resource_name));
  }
  exchange.respond(response);
}

void list_config_resources(Exchange exchange, ListConfigResourcesRequest request) {
  using enum ResourceType;
  const auto& asked = request.resource_types;
  for (const int8_t type : asked) {
    if (!std::ranges::contains(std::array{topic, broker, broker_logger, client_metrics, group},
                               static_cast<ResourceType>(type))) {
      return exchange.respond(ListConfigResourcesResponse{.error_code = Code::unsupported_version});
    }
  }
  // Version 0 lists only subscriptions to client metrics, of which there are none.
  const auto wants = [&](ResourceType type) {
    return exchange.version() > 0 &&
           (asked.empty() || std::ranges::contains(asked, std::to_underlying(type)));
  };
  ListConfigResourcesResponse response;
  const auto add = [&](ResourceType type, ByteView name) {
    response.config_resources.emplace_back(name, std::to_underlying(type));
  };
  const std::string node = broker_name();
  std::vector<streams::StreamHandle> streams;
  std::vector<std::string> groups;
  if (wants(broker)) add(broker, node);
  if (wants(topic)) streams = exchange.streams().list(exchange.caller());
  if (wants(group)) groups = exchange.streams().configured_groups(exchange.caller());
  for (const auto& stream : streams) add(topic, stream->name);
  for (const std::string& name : groups) add(group, name);
  exchange.respond(response);
}

}  // namespace

Handlers configs_handlers() {
  return {serves<describe_configs>(1, 4), serves<alter_configs<AlterConfigsRequest>>(0, 2),
          serves<alter_configs<IncrementalAlterConfigsRequest>>(0, 1),
          serves<list_config_resources>(0, 1)};
}

}  // namespace weir::kafka
