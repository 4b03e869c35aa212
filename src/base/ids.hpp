#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <utility>

namespace weir {

/// An integer that converts to no other quantity. Absl's containers can hash it and fmt prints it.
template <typename Tag, typename Integer>
struct Quantity {
  Integer value = 0;

  constexpr Quantity() = default;
  constexpr explicit Quantity(Integer initial) : value(initial) {}

  static constexpr Quantity min() { return Quantity(std::numeric_limits<Integer>::min()); }
  static constexpr Quantity max() { return Quantity(std::numeric_limits<Integer>::max()); }

  friend constexpr auto operator<=>(Quantity, Quantity) = default;
  friend constexpr Quantity operator+(Quantity from, Integer steps) {
    return Quantity(static_cast<Integer>(from.value + steps));
  }
  friend constexpr Integer operator-(Quantity to, Quantity from) { return to.value - from.value; }
  friend constexpr Integer format_as(Quantity quantity) { return quantity.value; }

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, Quantity quantity) {
    return Hash::combine(std::move(hash), quantity.value);
  }
};

using TenantId = Quantity<struct TenantTag, uint32_t>;
using PrincipalId = Quantity<struct PrincipalTag, uint32_t>;
/// Never reused: a stream that is deleted and created again has a new id.
using StreamId = Quantity<struct StreamTag, uint64_t>;
using PartitionId = Quantity<struct PartitionTag, int32_t>;
using Offset = Quantity<struct OffsetTag, int64_t>;
using ShardId = Quantity<struct ShardTag, uint32_t>;
/// Rises each time a shard is opened.
using ShardEpoch = Quantity<struct ShardEpochTag, uint32_t>;
/// Rises each time a partition moves to another shard.
using LeaderEpoch = Quantity<struct LeaderEpochTag, int32_t>;
using ProducerId = Quantity<struct ProducerTag, int64_t>;
using ProducerEpoch = Quantity<struct ProducerEpochTag, int16_t>;
/// Orders journal records across all shards.
using LogicalTime = Quantity<struct LogicalTimeTag, uint64_t>;
/// Milliseconds since 1970 in UTC. A record's timestamp is its writer's claim: any value may occur.
using Timestamp = Quantity<struct TimestampTag, int64_t>;

/// On whose behalf a call below the protocols is made. The default is the one tenant and the
/// anonymous principal of a server without users.
struct Caller {
  TenantId tenant;
  PrincipalId principal;
};

}  // namespace weir
