#pragma once

#include <vector>

#include "api/problem.hpp"

/// Reads JSON one level at a time, and keeps numbers as they were written.
namespace weir::api {

struct JsonValue {
  enum class Kind { null, boolean, number, string, array, object };

  /// Empty for an element of an array.
  std::string name;
  Kind kind = Kind::null;
  /// A string's own text, or the JSON of anything else. An array or an object is not checked.
  std::string text;

  /// An empty array or object counts as null does.
  [[nodiscard]] bool says_nothing() const;
};

/// Each fails with status 400, naming `what`.
[[nodiscard]] Answer<std::vector<JsonValue>> members_of(ByteView object, std::string_view what);
[[nodiscard]] Answer<std::vector<JsonValue>> elements_of(ByteView array, std::string_view what);

}  // namespace weir::api
