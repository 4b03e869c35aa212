#include "kafka/configs.hpp"

#include <algorithm>

#include "catalog/broker_configs.hpp"

namespace weir::kafka {

using catalog::ConfigDescription;

Configs::Configs(const Broker& broker)
    : broker_(broker),
      of_topics_(catalog::stream_configs().begin(), catalog::stream_configs().end()) {
  std::ranges::find(of_topics_, "max.message.bytes", &ConfigDescription::name)->default_value =
      keep(std::to_string(broker.limits.max_batch_bytes));
}

std::vector<ConfigDescription> Configs::of_broker() {
  using enum catalog::ConfigType;
  const streams::Options& options = broker_.streams.options();
  const auto number = [this](auto value) { return keep(std::to_string(value)); };
  const auto partitions_of = [&](streams::InternalStream which) {
    return number(broker_.streams.find(which)->partition_count());
  };
  const ByteView listener = keep("PLAINTEXT://" + broker_.advertised.to_string());
  std::vector<ConfigDescription> configs{
      {"advertised.listeners", list, listener},
      {"auto.create.topics.enable", boolean, broker_.creates_on_first_use ? "true" : "false"},
      {"broker.id", int32, number(Broker::node_id)},
      {"default.replication.factor", int32, "1"},
      {"delete.topic.enable", boolean, "true"},
      {"group.coordinator.rebalance.protocols", list, "classic,consumer,share"},
      {"group.max.session.timeout.ms", int32, "1800000"},
      {"group.min.session.timeout.ms", int32, "1000"},
      {"log.cleaner.enable", boolean, "true"},
      {"log.dirs", list, options.data_directory},
      {"log.retention.check.interval.ms", int64,
       number(options.rewrite_interval / std::chrono::milliseconds(1))},
      {"node.id", int32, number(Broker::node_id)},
      {"num.partitions", int32, number(options.default_partitions)},
      {"offset.metadata.max.bytes", int32, "4096"},
      {"offsets.topic.num.partitions", int32, partitions_of(streams::InternalStream::groups)},
      {"offsets.topic.replication.factor", int16, "1"},
      {"socket.request.max.bytes", int32, number(options.limits.max_request_bytes)},
      {"transaction.max.timeout.ms", int32, "86400000"},
      {"transaction.state.log.min.isr", int32, "1"},
      {"transaction.state.log.num.partitions", int32,
       partitions_of(streams::InternalStream::transactions)},
      {"transaction.state.log.replication.factor", int16, "1"},
  };
  std::ranges::copy(catalog::broker_configs(), std::back_inserter(configs));
  for (const auto inheritors : {of_topics(), catalog::group_configs()}) {
    for (const ConfigDescription& config : inheritors) {
      if (config.broker_name.empty() ||
          std::ranges::contains(configs, config.broker_name, &ConfigDescription::name))
        continue;
      configs.push_back({config.broker_name, config.type, config.default_value, {}, config.effect});
    }
  }
  return configs;
}

}  // namespace weir::kafka
