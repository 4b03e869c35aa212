#pragma once

#include <span>
#include <string_view>

#include "base/result.hpp"
#include "catalog/config.hpp"

/// The configs that each kind of resource has, and how settings become them.
namespace weir::catalog {

/// Numbered as in the Kafka protocol.
enum class ConfigType : int8_t {
  boolean = 1,
  string = 2,
  int32 = 3,
  int16 = 4,
  int64 = 5,
  real = 6,
  list = 7
};

struct ConfigDescription {
  std::string_view name;
  ConfigType type;
  /// Empty for max.message.bytes, whose default is the server's limit.
  std::string_view default_value;
  /// The name under which a Kafka broker holds the default, if it does.
  std::string_view broker_name;
  std::string_view effect;
};

[[nodiscard]] std::span<const ConfigDescription> stream_configs();
[[nodiscard]] std::span<const ConfigDescription> group_configs();

/// Checks the changes, and the config that they lead to as a whole. Its settings are in their plain
/// spelling: `TRUE` becomes `true`. Fails as `invalid_config`, or as `invalid_argument` if a config
/// is changed twice.
[[nodiscard]] Result<StreamConfig> reconfigure(const StreamConfig& from,
                                               const Reconfiguration& change);
[[nodiscard]] Result<GroupConfig> reconfigure(const GroupConfig& from,
                                              const Reconfiguration& change);

/// The change that leaves exactly these settings.
[[nodiscard]] Reconfiguration reset_to(Settings settings);

/// Null unless the config has been set.
[[nodiscard]] const std::string* find_setting(const Settings& settings, std::string_view name);

/// The level that was set for the stream's own codec.
[[nodiscard]] std::optional<int> compression_level(const StreamConfig& config);

}  // namespace weir::catalog
