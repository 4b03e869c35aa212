#pragma once

#include "catalog/config.hpp"
#include "groups/messages.hpp"

namespace weir::groups {

/// What a coordinator needs to know of the catalog.
class Directory {
 public:
  virtual ~Directory() = default;

  /// Changes whenever another answer may have.
  [[nodiscard]] virtual uint64_t version() const = 0;
  /// The streams whose answers may have changed since that version, if that is known.
  [[nodiscard]] virtual std::optional<std::vector<StreamId>> edited_after(
      uint64_t /*version*/) const {
    return std::nullopt;
  }
  /// Null if there is no such stream.
  [[nodiscard]] virtual StreamHandle find(TenantId tenant, ByteView name) const = 0;
  [[nodiscard]] virtual StreamHandle find(TenantId tenant, StreamId id) const = 0;
  [[nodiscard]] virtual std::vector<StreamHandle> list(TenantId tenant, ByteView prefix) const = 0;
  [[nodiscard]] virtual catalog::GroupConfig::Liveness liveness(const GroupKey& group,
                                                                GroupType type) const = 0;
};

}  // namespace weir::groups
