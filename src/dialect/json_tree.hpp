#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weir::sql {

/// A JSON value as jsonb has it: numbers keep all their digits, and keys are sorted and unique.
/// Failures are raised.
struct JsonTree {
  /// A `verbatim` value is JSON of any kind that has not been parsed.
  enum class Kind : uint8_t { null, boolean, number, string, verbatim, array, object };
  static constexpr size_t max_depth = 256;
  static constexpr size_t max_values = 1'000'000;

  [[nodiscard]] static JsonTree parse(std::string_view text);
  /// The member `key` of the object in `text`, which must be valid. Quicker than parsing it all.
  [[nodiscard]] static std::optional<JsonTree> parse_member(std::string_view text,
                                                            std::string_view key);
  /// Appends it to `to`, with a space after each comma and colon unless `is_compact`.
  void write(std::string& to, bool is_compact = false) const;
  [[nodiscard]] std::string written() const;

  /// Puts an object's members in order, and keeps the last of those that have one key.
  void sort_members();
  /// The same at every depth, with what is verbatim parsed.
  void normalise();
  /// The member with this key, or the element that it numbers. Null if there is none.
  [[nodiscard]] JsonTree* find(std::string_view step);
  [[nodiscard]] const JsonTree* member(std::string_view name) const;
  /// Counts from the end if `index` is negative.
  [[nodiscard]] JsonTree* element(int64_t index);
  /// What `@>` gives.
  [[nodiscard]] bool contains(const JsonTree& part) const;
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
