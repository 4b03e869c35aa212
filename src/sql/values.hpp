#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <variant>
#include <vector>

/// The values that pass between the engine and a protocol, free of DuckDB's types.
namespace weir::sql {

/// The types that clients see, each with its representation in `ColumnValues`.
enum class Type {
  boolean,      ///< bool
  int2,         ///< int16_t
  int4,         ///< int32_t
  int8,         ///< int64_t
  float4,       ///< float
  float8,       ///< double
  numeric,      ///< Number
  text,         ///< std::string_view
  bytea,        ///< std::string_view
  date,         ///< int32_t days since 1970
  time,         ///< int64_t microseconds since midnight
  timetz,       ///< ZonedTime
  timestamp,    ///< int64_t microseconds since 1970
  timestamptz,  ///< int64_t microseconds since 1970 in UTC
  interval,     ///< Interval
  uuid,         ///< Uuid
  json,         ///< std::string_view
};

/// This and its negation are the dates and timestamps `infinity` and `-infinity`.
template <typename Integer>
constexpr Integer infinite = std::numeric_limits<Integer>::max();

using Int128 = __int128;
using Unsigned128 = unsigned __int128;

/// A count of units of 10^-scale.
struct Number {
  Unsigned128 magnitude;
  uint8_t scale;
  bool is_negative;
};

struct ZonedTime {
  int64_t microseconds;
  int32_t seconds_east;
};

struct Interval {
  int32_t months;
  int32_t days;
  int64_t microseconds;
};

struct Uuid {
  uint64_t high;
  uint64_t low;
};

struct Column {
  std::string name;
  Type type;

  bool operator==(const Column&) const = default;
};

/// One column of `Rows`: an array in its type's representation.
struct ColumnValues {
  const void* values = nullptr;
  /// A bit per row, set unless the value is NULL. Null if no value is.
  const uint64_t* present = nullptr;
  /// For timestamptz: what clocks in the session's time zone show at each instant.
  const int64_t* local_times = nullptr;

  [[nodiscard]] bool is_null(size_t row) const {
    return present != nullptr && (present[row / 64] >> (row % 64) & 1) == 0;
  }
  template <typename Value>
  [[nodiscard]] const Value& at(size_t row) const {
    return static_cast<const Value*>(values)[row];
  }
};

/// Some consecutive rows of a result.
struct Rows {
  size_t count = 0;
  std::vector<ColumnValues> columns;
};

/// A parameter's value in its type's text form.
struct Literal {
  std::string text;
};

/// A parameter's value: NULL, a literal, or its type's representation, with integers and floats
/// widened. A numeric, text or json value is always a literal, and a std::string is a bytea.
using Argument =
    std::variant<std::monostate, Literal, int64_t, double, std::string, ZonedTime, Interval, Uuid>;

}  // namespace weir::sql
