#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "base/result.hpp"
#include "json_schema/syntax.hpp"

namespace weir::json_schema {

/// JSON Schema's types, as bits of a set. A number is an integer or a fraction.
enum Type : uint8_t {
  null_type = 1 << 0,
  boolean_type = 1 << 1,
  integer_type = 1 << 2,
  fraction_type = 1 << 3,
  string_type = 1 << 4,
  array_type = 1 << 5,
  object_type = 1 << 6,
  number_types = integer_type | fraction_type,
  all_types = (1 << 7) - 1,
};
using Types = uint8_t;

/// A value in a `Document`. Numbers keep their digits. Asking a value for what its type lacks gives
/// nothing.
struct Node {
  Type type = null_type;
  /// An array whose order has no meaning.
  bool is_set = false;
  /// Where a member was written in its object.
  uint32_t position = 0;
  /// Of a member.
  ByteView key;
  /// A string's text, or how another scalar was written.
  ByteView text;
  /// An array's elements, or an object's members in the order of their keys.
  std::vector<Node> items;
  /// What a schema's `$ref` leads to.
  const Node* target = nullptr;

  [[nodiscard]] bool is(Types types) const { return (type & types) != 0; }
  [[nodiscard]] bool is_false() const { return is(boolean_type) && text == "false"; }
  [[nodiscard]] bool is_true() const { return is(boolean_type) && text == "true"; }
  [[nodiscard]] const Node* find(ByteView member) const;
  /// A member, or else `true`, which as a schema allows everything.
  [[nodiscard]] const Node& operator[](ByteView member) const;
  /// Empty unless the member is a string.
  [[nodiscard]] ByteView string(ByteView member) const;
  [[nodiscard]] std::optional<long double> number(ByteView member) const;
  [[nodiscard]] std::vector<const Node*> members_as_written() const;

  /// These two are for a number.
  [[nodiscard]] json::Number digits() const;
  [[nodiscard]] long double approximation() const;
};

enum class Style {
  /// With no space between tokens.
  compact,
  /// With keys and sets in order too.
  sorted,
  /// Equal values are written alike.
  comparable,
};
[[nodiscard]] std::string text_of(const Node& node, Style style = Style::compact);

/// Parsed JSON text. Where an object has a key twice, the last value wins.
class Document {
 public:
  [[nodiscard]] static Result<std::unique_ptr<Document>> parse(ByteView text, size_t max_nesting);

  Node root;

 private:
  const char* read(const char* next, Node& node);
  ByteView keep(ByteView text);

  std::string source_;
  const char* end_ = nullptr;
  std::string scratch_;
  std::deque<std::string> unescaped_;
};

}  // namespace weir::json_schema
