#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "dialect/values.hpp"

/// PostgreSQL's names and ids for types.
namespace weir::sql {

/// A type that is not an array, as `pg_type` lists it.
struct PgType {
  uint32_t oid;
  /// Zero if it has no arrays.
  uint32_t array_oid;
  std::string_view name;
  /// As SQL writes it.
  std::string_view spelling;
  /// How its values are represented. Several types can share one.
  Type type;
  /// Of the stored form, or -1 if that varies.
  int16_t bytes;
  char category;
};

/// The first that has a `Type` is the one that results use.
[[nodiscard]] std::span<const PgType> pg_types();

/// The type with this id, or the one whose arrays have it. Null if there is none.
[[nodiscard]] const PgType* find_pg_type(uint32_t oid);

[[nodiscard]] uint32_t oid_of(Type type);

/// Reads a type's name as a cast would have it.
[[nodiscard]] std::optional<uint32_t> find_type_oid(std::string_view written);

/// What PostgreSQL's function of this name gives.
[[nodiscard]] std::string format_type(uint32_t oid, int32_t modifier);

/// Modifiers count the four bytes of a stored value's header.
constexpr int32_t modifier_base = 4;

[[nodiscard]] constexpr int32_t numeric_modifier(int precision, int scale) {
  return (precision << 16 | scale) + modifier_base;
}

}  // namespace weir::sql
