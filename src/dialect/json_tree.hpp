#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weir::sql {

/// A JSON value as jsonb has it: numbers keep all their digits, and keys are sorted and unique.
/// Failures are raised.
struct JsonTree {
  enum class Kind : uint8_t { null, boolean, number, string, array, object };
  static constexpr size_t max_depth = 256;

  [[nodiscard]] static JsonTree parse(std::string_view text);
  /// Appends it to `to`, with a space after each comma and colon unless `is_compact`.
  void write(std::string& to, bool is_compact = false) const;
  [[nodiscard]] std::string written() const;

  /// Puts an object's members in order, and keeps the last of those that have one key.
  void sort_members();
  /// The same, at every depth.
  void sort_all();
  /// The member with this key, or the element that it numbers. Null if there is none.
  [[nodiscard]] JsonTree* find(std::string_view step);
  [[nodiscard]] const JsonTree* member(std::string_view name) const;
  /// Counts from the end if `index` is negative.
  [[nodiscard]] JsonTree* element(int64_t index);
  [[nodiscard]] bool is_scalar() const { return kind < Kind::array; }

  Kind kind = Kind::null;
  /// Of a scalar: a string without quotes or escapes, and any other as it is written.
  std::string text = "null";
  /// Elements, or members.
  std::vector<JsonTree> children;
  /// Its name, if it is a member.
  std::string key;
};

}  // namespace weir::sql
