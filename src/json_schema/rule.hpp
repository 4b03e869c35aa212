#pragma once

#include "json_schema/scalar_reader.hpp"
#include "schema/key_index.hpp"
#include "schema/sink.hpp"

namespace weir::json_schema {

/// What the decoder expects at one place in a payload, and where it puts it.
struct Rule {
  enum class Kind : uint8_t { scalar, text, blob, boolean, json, object, list, map, entries };

  /// `part_sinks` are those of the field's wanted parts.
  Rule(const Field& field, schema::Sink* sink, std::span<schema::Sink> part_sinks,
       int64_t timestamp_unit_ns);

  /// Writes what a `ScalarReader` gave.
  [[gnu::always_inline]] void put(size_t row, const Int128& bytes) const {
    if (width == sizeof(int64_t)) {
      sink->at<int64_t>(row) = static_cast<int64_t>(bytes);
    } else if (width == sizeof(int32_t)) {
      sink->at<int32_t>(row) = static_cast<int32_t>(bytes);
    } else {
      std::memcpy(sink->data + row * width, &bytes, width);
    }
  }
  /// Says what would have fitted, as in "a BIGINT".
  [[nodiscard]] std::string expectation() const;

  Kind kind;
  bool is_required;
  /// Something must be done if it is missing.
  bool is_missed;
  bool is_closed;
  /// Null if it is not wanted.
  schema::Sink* sink;
  /// What a scalar takes in its vector, or about what a nested fallback does.
  size_t width = 0;
  /// The serial number of the last object that had this field.
  uint64_t last_seen = 0;
  ScalarReader scalar;

  std::vector<Rule> parts;
  /// How many of them are missed.
  size_t missed_parts = 0;
  /// Those of the parts, numbered as they are, then former keys, and then dropped ones.
  schema::KeyIndex keys;
  /// The part that each former key stands for.
  std::vector<uint32_t> renamed;
  /// The rows of the entries of the map that is being read.
  absl::flat_hash_map<std::string, size_t> entry_rows;

  std::string key;
  duckdb::LogicalType type;
  duckdb::Value fallback;
  /// The fallback as a vector holds it, and the number of that vector's chunk.
  Int128 fallback_bytes = 0;
  uint64_t fallback_chunk = 0;
};

}  // namespace weir::json_schema
