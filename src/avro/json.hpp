#pragma once

#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace weir::avro {

/// A JSON value that keeps the order of its members and the spelling of its numbers.
struct Json {
  enum class Kind : uint8_t { null, boolean, number, string, array, object };

  Kind kind = Kind::null;
  /// A string's contents, or how a number or a boolean is written.
  std::string text;
  /// An array's elements or an object's members.
  std::vector<Json> items;
  /// Of a member.
  std::string key;

  [[nodiscard]] static Json string(ByteView text) { return {Kind::string, std::string(text)}; }
  [[nodiscard]] static Json number(std::string text) { return {Kind::number, std::move(text)}; }

  [[nodiscard]] bool is(Kind other) const { return kind == other; }
  /// The last member with that key, or null.
  [[nodiscard]] const Json* find(ByteView wanted) const;
  /// Empty unless there is such a member and it is a string.
  [[nodiscard]] ByteView string_at(ByteView wanted) const;
  /// Negative unless there is such a member and it is a whole number of 31 bits.
  [[nodiscard]] int32_t count_at(ByteView wanted) const;
  void add(ByteView new_key, Json value);

  /// Appends compact text.
  void write(std::string& to) const;
  /// Orders the members of every object by key.
  void sort_members();
};

[[nodiscard]] Result<Json> parse_json(ByteView text, size_t max_depth);
[[nodiscard]] bool is_json(ByteView text, size_t max_depth);
/// Appends `text` as a JSON string.
void write_quoted(ByteView text, std::string& to);

}  // namespace weir::avro
