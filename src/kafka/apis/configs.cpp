#include "kafka/configs.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <deque>

#include "catalog/broker_configs.hpp"
#include "catalog/catalog.hpp"
#include "kafka/error_codes.hpp"
#include "kafka/handlers.hpp"
#include "kafka_wire/alter_configs.hpp"
#include "kafka_wire/describe_configs.hpp"
#include "kafka_wire/incremental_alter_configs.hpp"
#include "kafka_wire/list_config_resources.hpp"
#include "streams/topic_names.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using catalog::ConfigDescription;
using Action = catalog::SettingChange::Action;
using ResourceKey = std::pair<int8_t, ByteView>;

std::string broker_name() { return std::to_string(Broker::node_id); }

constexpr Caller server{catalog::system_tenant};

/// The name under which a broker resource's settings are kept. An empty one means every broker.
Result<std::string> broker_key(ByteView name) {
  if (name.empty()) return "brokers";
  if (name == broker_name()) return "broker " + broker_name();
  return fail(ErrorCode::invalid_argument, "the only broker is {}", Broker::node_id);
}

bool can_set_on_broker(ByteView name) {
  return std::ranges::contains(catalog::broker_configs(), name, &ConfigDescription::name);
}

/// Settings that a resource takes before those of the layers after it.
struct Layer {
  const catalog::Settings& settings;
  ConfigSource source;
};

std::unexpected<Error> no_configs(int8_t type) {
  return fail(ErrorCode::invalid_argument,
              "resources of type {} have no configs; topics, groups and the broker do", type);
}

Result<streams::StreamHandle> find_topic(const Exchange& exchange, ByteView name) {
  WEIR_TRY(catalog::check_stream_name(name));
  if (auto stream = streams::find_topic(exchange.streams(), exchange.caller(), name)) return stream;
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

  static constexpr int8_t by_default = std::to_underlying(ConfigSource::default_value);

  Status describe(const Resource& resource, Described& described) {
    const ByteView name = resource.resource_name;
    switch (static_cast<ResourceType>(resource.resource_type)) {
      case ResourceType::topic: {
        WEIR_LET(stream, find_topic(exchange_, name));
        list(configs_.of_topics(), {{stream->config.settings, ConfigSource::topic}}, resource,
             described);
        pins_.push_back(std::move(stream));
        return {};
      }
      case ResourceType::group: {
        if (name.empty()) return fail(ErrorCode::invalid_argument, "the group's name is empty");
        auto config = exchange_.streams().group_config(exchange_.caller(), name);
        list(catalog::group_configs(), {{config->settings, ConfigSource::group}}, resource,
             described);
        pins_.push_back(std::move(config));
        return {};
      }
      case ResourceType::broker:
        return describe_broker(resource, described);
      default:
        return no_configs(resource.resource_type);
    }
  }

  Status describe_broker(const Resource& resource, Described& described) {
    WEIR_LET(key, broker_key(resource.resource_name));
    const auto own = exchange_.streams().group_config(server, key);
    const auto shared = exchange_.streams().group_config(server, *broker_key(""));
    pins_.insert(pins_.end(), {own, shared});
    const Layer every_broker{shared->settings, ConfigSource::every_broker};
    if (resource.resource_name.empty()) {
      list(catalog::broker_configs(), {every_broker}, resource, described);
      std::erase_if(described.configs,
                    [](const auto& one) { return one.config_source == by_default; });
    } else {
      list(configs_.of_broker(), {{own->settings, ConfigSource::broker}, every_broker}, resource,
           described);
    }
    return {};
  }

  void list(std::span<const ConfigDescription> configs, std::initializer_list<Layer> layers,
            const Resource& resource, Described& described) const {
    const bool is_broker =
        static_cast<ResourceType>(resource.resource_type) == ResourceType::broker;
    const auto& wanted = resource.configuration_keys;
    for (const ConfigDescription& config : configs) {
      if (wanted && !wanted->empty() && !std::ranges::contains(*wanted, config.name)) continue;
      auto& listed =
          described.configs.emplace_back(config.name, config.default_value,
                                         is_broker && !can_set_on_broker(config.name), by_default);
      listed.config_type = std::to_underlying(config.type);
      listed.documentation.reset();
      if (request_.include_documentation) listed.documentation = config.effect;
      for (const auto& [settings, source] : layers) {
        const std::string* const set = catalog::find_setting(settings, config.name);
        if (set == nullptr) continue;
        if (request_.include_synonyms)
          listed.synonyms.emplace_back(config.name, *set, std::to_underlying(source));
        if (listed.config_source != by_default) continue;
        listed.value = *set;
        listed.config_source = std::to_underlying(source);
      }
      const ByteView default_name = is_broker ? config.name : config.broker_name;
      if (request_.include_synonyms && !default_name.empty()) {
        listed.synonyms.emplace_back(default_name, config.default_value, by_default);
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

void alter_broker(const Exchange& exchange, ByteView name, streams::Reconfiguration change,
                  Callback<Status> done) {
  auto key = broker_key(name);
  if (!key) return done(std::unexpected(std::move(key).error()));
  for (const auto& [action, setting] : change.changes) {
    if (can_set_on_broker(setting.name)) continue;
    return done(fail(ErrorCode::invalid_argument,
                     "{:.200} cannot be set on the broker; configure a topic or a group, or see "
                     "weir serve --help",
                     setting.name));
  }
  exchange.streams().configure_group(server, std::move(*key), std::move(change), std::move(done));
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
      return alter_broker(exchange, name, std::move(change), std::move(done));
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
  if (wants(topic)) streams = streams::list_topics(exchange.streams(), exchange.caller());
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
