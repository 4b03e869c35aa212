#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// The Parquet files that are derived from streams, and which of them still say what the records
/// do.
namespace weir::lake {

/// Iceberg's types. The numbers are stored.
enum class Kind : uint8_t {
  boolean = 1,
  int32,
  int64,
  float32,
  float64,
  decimal,
  date,
  timestamp,
  timestamp_with_zone,
  string,
  binary = 12,
  structure,
  list,
  map,
};

/// A column or a part of one, as Parquet and Iceberg know it. Only a map's key is never NULL.
struct Field {
  /// Unique in its stream. It stays while Iceberg can read the field's older type as this one.
  int32_t id = 0;
  std::string name;
  Kind kind = Kind::string;
  uint8_t precision = 0;
  uint8_t scale = 0;
  /// A struct's fields; a list's `element`; a map's `key` and `value`.
  std::vector<Field> children;

  /// What SQL calls the type, unless it is nested.
  std::string sql_type;

  // The rest is only of columns.

  /// As records spell it.
  std::string key;
  /// The SQL of what a record without it reads as.
  std::string fallback;
  bool is_of_key = false;
  /// Files of this schema version and later have the field's values, or lack it where it is NULL.
  uint32_t known_since = 0;

  void fields(this auto& self, auto& visit) {
    visit(self.id, self.name, self.kind, self.precision, self.scale, self.children, self.sql_type,
          self.key, self.fallback, self.is_of_key, self.known_since);
  }
  friend bool operator==(const Field&, const Field&) = default;
};

/// The ids of the system columns. Every file has the first four, and the others if its stream's
/// configs called for them when it was built.
enum class SystemField : int32_t {
  partition = 1,
  offset,
  timestamp,
  error,
  key,
  is_live,
  op,
  time,
  commit_time,
  arrival,
};
constexpr int32_t first_column_id = 100;

/// It has the name that SQL gives it.
[[nodiscard]] Field field_of(SystemField system);

/// All that a record's row depends on, the columns' types aside.
struct Decoding {
  /// In the registry. Zero for values that are inferred from, and for keys that are bytes.
  int32_t value_schema = 0;
  int32_t key_schema = 0;
  /// Which of a Protobuf file's messages the columns are of.
  int32_t value_message = 0;
  int32_t key_message = 0;
  int64_t timestamp_unit_ns = 0;
  uint64_t max_nesting = 0;
  bool is_declared = false;
  bool is_change_feed = false;
  /// Inference has left out some keys.
  bool overflowed = false;
  /// Each inferred key that SQL knows by another name, followed by a zero byte and that name.
  std::vector<std::string> respellings;
  /// The keys that a declared stream's columns once had.
  std::vector<std::string> retired_keys;

  void fields(this auto& self, auto& visit) {
    visit(self.value_schema, self.key_schema, self.value_message, self.key_message,
          self.timestamp_unit_ns, self.max_nesting, self.is_declared, self.is_change_feed,
          self.overflowed, self.respellings, self.retired_keys);
  }
  friend bool operator==(const Decoding&, const Decoding&) = default;
};

/// A stream's columns, and what files that were written under earlier ones are still good for.
struct Schema {
  /// Rises with every change.
  uint32_t version = 0;
  /// In the order of `SELECT *`.
  std::vector<Field> columns;
  int32_t next_id = first_column_id;
  Decoding decoding;
  /// Files of earlier versions are of no use.
  uint32_t usable_since = 0;
  /// Files of earlier versions are of use only if they are `File::is_regular`.
  uint32_t decoded_alike_since = 0;
  /// Files of earlier versions may hold a field or a name that is gone.
  uint32_t complete_since = 0;

  void fields(this auto& self, auto& visit) {
    visit(self.version, self.columns, self.next_id, self.decoding, self.usable_since,
          self.decoded_alike_since, self.complete_since);
  }
  friend bool operator==(const Schema&, const Schema&) = default;
};

}  // namespace weir::lake
