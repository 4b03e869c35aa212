#include "catalog/broker_configs.hpp"

#include "catalog/catalog.hpp"
#include "catalog/config_rules.hpp"

namespace weir::catalog {
namespace {

using enum ConfigType;

const ConfigTable<GroupConfig>& broker_table() {
  static const ConfigTable<GroupConfig> configs = [] {
    using Row = ConfigTable<GroupConfig>::Row;
    const auto row = [](std::string_view name, ConfigType type, std::string_view value,
                        Allowed allowed) {
      return Row{{name, type, value, {}, "None. It tunes Kafka's threads, files or Kerberos."},
                 std::move(allowed)};
    };
    return ConfigTable<GroupConfig>(
        "broker", {
                      row("background.threads", int32, "10", {1}),
                      row("log.cleaner.threads", int32, "1", {0}),
                      row("log.flush.interval.messages", int64, "1", {1}),
                      row("log.flush.interval.ms", int64, "0", {0}),
                      row("log.index.interval.bytes", int32, "4096", {0}),
                      row("log.index.size.max.bytes", int32, "10485760", {4}),
                      row("log.preallocate", boolean, "false", {}),
                      row("log.roll.jitter.ms", int64, "0", {0}),
                      row("log.roll.ms", int64, "604800000", {1}),
                      row("log.segment.bytes", int32, "1073741824", {1 << 20}),
                      row("log.segment.delete.delay.ms", int64, "60000", {0}),
                      row("num.io.threads", int32, "8", {1}),
                      row("num.network.threads", int32, "3", {1}),
                      row("num.recovery.threads.per.data.dir", int32, "2", {1}),
                      row("num.replica.fetchers", int32, "1", {1}),
                      row("sasl.kerberos.min.time.before.relogin", int64, "60000", {}),
                      row("sasl.kerberos.ticket.renew.jitter", real, "0.05", {0, 1}),
                      row("sasl.kerberos.ticket.renew.window.factor", real, "0.8", {0, 1}),
                  });
  }();
  return configs;
}

}  // namespace

std::span<const ConfigDescription> broker_configs() { return broker_table().descriptions(); }

Result<GroupConfig> reconfigure_for(TenantId tenant, const GroupConfig& from,
                                    const Reconfiguration& change) {
  return tenant == system_tenant ? broker_table().reconfigure(from, change)
                                 : reconfigure(from, change);
}

}  // namespace weir::catalog
