#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <duckdb/common/types.hpp>
#include <optional>

#include "avro/json.hpp"

/// Avro 1.12: its schemas, how one resolves to another, and its binary encoding.
namespace weir::avro {

enum class Kind : uint8_t {
  null,
  boolean,
  int32,
  int64,
  float32,
  float64,
  bytes,
  string,
  fixed,
  enumeration,
  record,
  array,
  map,
  /// A union.
  choice,
};

/// As schemas spell each `Kind`.
constexpr std::array<ByteView, 14> kind_names = {"null",   "boolean", "int",    "long",  "float",
                                                 "double", "bytes",   "string", "fixed", "enum",
                                                 "record", "array",   "map",    "union"};

/// What a type's logical type, or another annotation, says that its values are.
enum class Meaning : uint8_t {
  plain,
  decimal,
  /// Each value has a scale of its own.
  big_decimal,
  date,
  time,
  zoned_time,
  local_timestamp,
  timestamp,
  duration,
  uuid,
  json,
  /// An array of keys with their values.
  entries,
};

struct Type;

struct Field {
  std::string name;
  const Type* type = nullptr;
  std::vector<std::string> aliases;
  std::optional<Json> default_value;
  /// The default in the binary encoding, and `record::read_padding_bytes` more.
  Bytes padded_default;
  /// The members that mean nothing to the specification, and `doc` and `order`.
  Json properties;

  /// The name of its column, which need not be one that Avro allows.
  [[nodiscard]] ByteView key() const;
};

/// A node of a schema. Named types are shared, so the nodes may form cycles.
struct Type {
  Kind kind = Kind::null;
  Meaning meaning = Meaning::plain;
  /// With its namespace, as are the aliases. Empty unless it is a record, an enum or a fixed.
  std::string name;
  std::vector<std::string> aliases;
  /// The members that do not shape its encoding.
  Json properties;

  std::vector<Field> fields;
  std::vector<std::string> symbols;
  /// Where each field or symbol is, by name.
  absl::flat_hash_map<std::string, size_t> places;
  std::optional<size_t> default_symbol;
  /// A union's branches, or the one type of an array's items or a map's values.
  std::vector<const Type*> parts;
  size_t fixed_bytes = 0;
  /// Its values take no bytes.
  bool is_empty = false;
  /// It is a record that was declared as an `error`.
  bool is_error = false;

  /// Of a scalar, as is all that follows.
  duckdb::LogicalType column;
  /// The bounds of the integer in which the column holds a value, if it does.
  __int128 least = 0;
  __int128 greatest = 0;
  int32_t precision = 0;
  int32_t scale = 0;
  /// What an encoded time counts in, and what its column does.
  int64_t unit_ns = 1;
  int64_t column_unit_ns = 1;

  [[nodiscard]] bool is_scalar() const { return kind <= Kind::enumeration; }
  [[nodiscard]] bool is_integer() const { return kind == Kind::int32 || kind == Kind::int64; }
  [[nodiscard]] bool is_named() const { return !name.empty(); }
  /// Its name without the namespace, or that of its kind.
  [[nodiscard]] ByteView short_name() const;
  /// For messages.
  [[nodiscard]] std::string label() const;

  /// Of a union.
  [[nodiscard]] std::optional<size_t> null_branch() const;
  /// Whether it is a union with several branches besides null, and so a struct in SQL.
  [[nodiscard]] bool is_variant() const {
    return kind == Kind::choice && parts.size() > (null_branch() ? 2 : 1);
  }
  /// The branch that is not null, if it is a union with just one such. Otherwise, itself.
  [[nodiscard]] const Type& without_null() const;
};

[[nodiscard]] ByteView namespace_of(ByteView full_name);
[[nodiscard]] ByteView without_namespace(ByteView full_name);

/// Fills in the meaning and the column from the kind and the properties. As the specification
/// asks, an annotation that is unknown or does not suit the type is ignored.
void interpret(Type& type);

/// The type of a map's keys.
[[nodiscard]] const Type& plain_string();

}  // namespace weir::avro
