#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>

#include "json_schema/document.hpp"

namespace re2 {
class RE2;
}

/// What a linked schema's keywords say, in whichever draft's spelling.
namespace weir::json_schema {

/// How deep references and combinators are followed.
constexpr size_t max_schema_depth = 1'000;

/// None unless it is a string that names a type.
[[nodiscard]] Types types_named(const Node& name);
/// As in "a string or null".
[[nodiscard]] std::string names_of(Types types);
/// What its own `type`, `enum` and `const` allow.
[[nodiscard]] Types own_types(const Node& schema);

/// The schemas that apply as well as its own keywords: its `$ref` and its `allOf`.
[[nodiscard]] std::vector<const Node*> conjuncts_of(const Node& schema);
/// Its `const` or its `enum`, if it has either.
[[nodiscard]] std::optional<std::span<const Node>> listed_values(const Node& schema);

/// The schemas of an array's first elements, and of the rest.
[[nodiscard]] std::span<const Node> leading_items(const Node& schema);
[[nodiscard]] const Node& later_items(const Node& schema);
/// The schema of the keys that no property or pattern covers.
[[nodiscard]] const Node& other_properties(const Node& schema);

struct Bound {
  long double value = 0;
  bool is_exclusive = false;
  /// The keyword and its number.
  std::string text;
};
/// The tighter of `maximum` and `exclusiveMaximum`. A minimum is given as a maximum of the
/// negation.
[[nodiscard]] std::optional<Bound> bound_of(const Node& schema, bool is_maximum);
[[nodiscard]] bool is_multiple(const Node& number, const Node& unit);

/// Matches regular expressions in linear time. Not thread-safe.
class Patterns {
 public:
  Patterns();
  ~Patterns();

  /// Nothing if the pattern needs backtracking, or is malformed.
  [[nodiscard]] std::optional<bool> matches(ByteView pattern, ByteView text);

 private:
  absl::flat_hash_map<std::string, std::unique_ptr<re2::RE2>> compiled_;
};

/// What types schemas may allow, with all that they refer to. Not thread-safe.
class TypeCache {
 public:
  [[nodiscard]] Types of(const Node& schema, size_t depth = 0);

 private:
  absl::flat_hash_map<const Node*, Types> known_;
};

}  // namespace weir::json_schema
