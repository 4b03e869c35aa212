#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <variant>
#include <vector>

/// The values that pass between the engine and a protocol, free of DuckDB's types.
namespace weir::sql {

/// The types that clients see, each with its representation in `ColumnValues`. Each also has
/// an array, which `array_of` gives and a `Slice` represents.
enum class Type : uint8_t {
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
  varchar,      ///< std::string_view
  name,         ///< std::string_view
  character,    ///< std::string_view; the catalog's `"char"`
  oid,          ///< uint32_t
};

constexpr uint8_t array_flag = 0x80;

[[nodiscard]] constexpr bool is_array(Type type) {
  return (std::to_underlying(type) & array_flag) != 0;
}
[[nodiscard]] constexpr Type array_of(Type element) {
  return static_cast<Type>(std::to_underlying(element) | array_flag);
}
/// A type that is not an array is its own element.
[[nodiscard]] constexpr Type element_of(Type type) {
  return static_cast<Type>(std::to_underlying(type) & ~array_flag);
}
/// Whether a std::string_view represents it.
[[nodiscard]] constexpr bool is_string(Type type) {
  return type == Type::text || type == Type::bytea ||
         (type >= Type::json && type <= Type::character);
}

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

/// Where an array's elements lie in `ColumnValues::elements`.
struct Slice {
  uint64_t offset;
  uint64_t length;
};

struct Column {
  std::string name;
  Type type;
  /// PostgreSQL's code for a precision and scale or for a length, or -1.
  int32_t modifier = -1;

  bool operator==(const Column&) const = default;
};

/// One column of `Rows`: an array in its type's representation.
struct ColumnValues {
  const void* values = nullptr;
  /// A bit per row, set unless the value is NULL. Null if no value is.
  const uint64_t* present = nullptr;
  /// For timestamptz: what clocks in the session's time zone show at each instant.
  const int64_t* local_times = nullptr;
  /// For arrays: the elements of all rows.
  const ColumnValues* elements = nullptr;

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
/// widened. A numeric, text or json value is always a literal, a std::string is a bytea, and a
/// vector holds an array's elements.
struct Argument : std::variant<std::monostate, Literal, int64_t, double, std::string, ZonedTime,
                               Interval, Uuid, std::vector<Argument>> {
  using variant::variant;
};

}  // namespace weir::sql
