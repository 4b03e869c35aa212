#pragma once

#include <bitset>
#include <optional>

#include "base/bytes.hpp"
#include "base/ids.hpp"

/// Keyed state: ordered maps of bytes, with versions, transactions and spill.
namespace weir::state {

/// Orders commits. It rises across restarts too.
using Version = Quantity<struct VersionTag, uint64_t>;
/// Names a map in each lane, and a counter. Never reused.
using SpaceId = Quantity<struct SpaceTag, uint64_t>;
/// What views compute is *derived* state. Each of its *families* has an id, and 65,536 spaces.
[[nodiscard]] constexpr SpaceId derived_space(SpaceId family, uint64_t number) {
  return SpaceId(uint64_t{1} << 62 | family.value << 16 | number);
}
[[nodiscard]] constexpr bool is_derived(SpaceId space) { return space.value >> 62 != 0; }
[[nodiscard]] constexpr SpaceId family_of(SpaceId derived) {
  return SpaceId(derived.value << 2 >> 18);
}

/// A serial executor's share of the state, with a log of its own. Lanes are spread over the shards.
using LaneId = Quantity<struct LaneTag, uint8_t>;

constexpr unsigned lane_count = 16;
using Lanes = std::bitset<lane_count>;
constexpr Lanes all_lanes(~0ULL);

/// One ordered map. It exists, empty, from the start.
struct Place {
  SpaceId space;
  LaneId lane;

  friend auto operator<=>(const Place&, const Place&) = default;
};

/// From `least` up to but excluding `end`, in the order of unsigned bytes.
struct KeyRange {
  ByteView least;
  std::optional<ByteView> end;
};

enum class Direction { forward, backward };

}  // namespace weir::state
