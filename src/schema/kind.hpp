#pragma once

#include <cstdint>

namespace weir::schema {

/// What one value is. Each is a bit, so that a set of them is an integer.
enum class Kind : uint16_t {
  null = 1 << 0,
  boolean = 1 << 1,
  number = 1 << 2,
  date = 1 << 3,
  time = 1 << 4,
  timestamp = 1 << 5,
  timestamp_with_zone = 1 << 6,
  text = 1 << 7,
  array = 1 << 8,
  object = 1 << 9,
};

template <typename... Kinds>
constexpr uint16_t set_of(Kinds... kinds) {
  return (static_cast<uint16_t>(kinds) | ...);
}

constexpr uint16_t string_kinds =
    set_of(Kind::date, Kind::time, Kind::timestamp, Kind::timestamp_with_zone, Kind::text);

}  // namespace weir::schema
