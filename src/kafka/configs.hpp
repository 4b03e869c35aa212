#pragma once

#include <list>
#include <string>
#include <vector>

#include "catalog/config_table.hpp"
#include "kafka/broker.hpp"

/// Configs as Kafka's clients see them.
namespace weir::kafka {

/// Numbered as in the protocol.
enum class ResourceType : int8_t {
  topic = 2,
  broker = 4,
  broker_logger = 8,
  client_metrics = 16,
  group = 32
};
enum class ConfigSource : int8_t {
  topic = 1,
  broker = 2,
  every_broker = 3,
  default_value = 5,
  group = 8
};

/// The resources whose configs one response lists. Each costs far more than naming it does.
constexpr size_t max_described_resources = 20'000;

/// Holds the text that a response's views refer to. Not thread-safe.
class Configs {
 public:
  explicit Configs(const Broker& broker);

  /// They have their defaults filled in.
  [[nodiscard]] std::span<const catalog::ConfigDescription> of_topics() const { return of_topics_; }
  /// What the server does, under Kafka's names. Only `catalog::broker_configs` can be set.
  [[nodiscard]] std::vector<catalog::ConfigDescription> of_broker();

 private:
  ByteView keep(std::string text) { return texts_.emplace_back(std::move(text)); }

  const Broker& broker_;
  std::list<std::string> texts_;
  std::vector<catalog::ConfigDescription> of_topics_;
};

}  // namespace weir::kafka
