#pragma once

#include <string>
#include <vector>

#include "base/ids.hpp"
#include "schema/json_number.hpp"
#include "schema/key_index.hpp"
#include "schema/kind.hpp"

namespace weir::schema {

/// An object with more distinct keys than this is a map.
constexpr size_t max_struct_fields = 200;
/// A longer key is data rather than a name. It makes its object a map, and is never a column.
constexpr size_t max_key_bytes = 1 * kib;

/// Where in a stream a key occurs. The order is that of commits, so nothing that arrives later can
/// come earlier, and columns keep their places and names.
struct Appearance {
  LogicalTime time;
  PartitionId partition;
  Offset offset;
  /// Counts keys within the record.
  uint32_t ordinal = 0;

  friend auto operator<=>(const Appearance&, const Appearance&) = default;
};

struct Field;

/// What has been seen at one place in some JSON values. It only widens.
struct Shape {
  /// A set of `Kind`.
  uint16_t kinds = 0;
  /// No one type fits, so values stay JSON and nothing is known about what they contain.
  bool opaque = false;
  json::NumberRange numbers;
  /// An object's fields, as numbered by `keys`.
  std::vector<Field> fields;
  KeyIndex keys;
  /// One shape for all of an array's elements or all of a map's values, or else empty.
  std::vector<Shape> element;

  [[nodiscard]] bool has(Kind kind) const { return (kinds & set_of(kind)) != 0; }
  [[nodiscard]] bool is_map() const { return has(Kind::object) && !element.empty(); }
  /// How many shapes this is made of, itself included.
  [[nodiscard]] size_t weight() const;

  /// Notes values of these kinds.
  void add_kinds(uint16_t more);
  /// The field for `key`, which is added if it is new.
  Field& field(ByteView key, const Appearance& seen);
  /// Where an object's value for `key` belongs. One key too many makes the object a map.
  Shape& member(ByteView key, const Appearance& seen);
  void merge(const Shape& other);

  void become_map();
  void become_opaque();
};

struct Field {
  std::string key;
  Appearance first_seen;
  Shape shape;
};

/// The fields in order of first appearance.
std::vector<const Field*> ordered_fields(const Shape& shape);

}  // namespace weir::schema
