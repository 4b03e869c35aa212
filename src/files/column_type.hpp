#pragma once

#include <string>
#include <string_view>

namespace weir::files {

constexpr int max_decimal_digits = 38;

/// How a cell is read and written.
enum class Kind {
  /// Of a column with no values.
  unknown,
  boolean,
  integer,
  decimal,
  floating,
  text,
  date,
  time,
  timestamp,
  timestamptz,
  blob,
  /// Also lists, structs and maps.
  json,
  /// The server reads it from its text.
  other,
};

struct ColumnType {
  Kind kind = Kind::unknown;
  /// For CREATE STREAM.
  std::string sql = "VARCHAR";
  /// For an integer or a decimal, the most digits before and after the point.
  int whole_digits = 0;
  int scale = 0;

  [[nodiscard]] static ColumnType named(std::string sql);
  /// With room for larger values to come. The digits are at most `max_decimal_digits` together.
  [[nodiscard]] static ColumnType decimal(int whole_digits, int scale);

  friend bool operator==(const ColumnType& left, const ColumnType& right) {
    return left.kind == right.kind && left.sql == right.sql;
  }
};

struct Column {
  std::string name;
  ColumnType type;

  friend bool operator==(const Column&, const Column&) = default;
};

/// A type that holds the values of both without loss, at worst as text.
[[nodiscard]] ColumnType widen(const ColumnType& left, const ColumnType& right);

[[nodiscard]] constexpr bool is_numeric(Kind kind) {
  return kind == Kind::integer || kind == Kind::decimal || kind == Kind::floating;
}

[[nodiscard]] constexpr bool is_dated(Kind kind) {
  return kind == Kind::date || kind == Kind::timestamp || kind == Kind::timestamptz;
}

}  // namespace weir::files
