#pragma once

#include "catalog/config_table.hpp"

/// The configs that can be set on a Kafka broker. None has an effect, so only their settings
/// matter. The catalog keeps those as it does a group's, under the system tenant.
namespace weir::catalog {

[[nodiscard]] std::span<const ConfigDescription> broker_configs();

/// Changes a group's config, or a broker's for the system tenant.
[[nodiscard]] Result<GroupConfig> reconfigure_for(TenantId tenant, const GroupConfig& from,
                                                  const Reconfiguration& change);

}  // namespace weir::catalog
