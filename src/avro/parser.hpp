#pragma once

#include <deque>
#include <span>

#include "avro/type.hpp"

namespace weir::avro {

/// Named types by their full names.
using Names = absl::flat_hash_map<ByteView, const Type*>;

/// The types that one text defines. Moving it moves none of them.
struct Graph {
  std::deque<Type> types;
  const Type* root = nullptr;
  /// Its own, and those that it was given.
  Names names;
};

/// The text may use the types in `known`, which must outlive the result. Only its JSON is checked
/// against `max_nesting`: names can nest types further.
[[nodiscard]] Result<Graph> parse_graph(ByteView text, const Names& known, size_t max_nesting);

/// Whether Avro allows `name` for a field, a symbol, or a type within its namespace.
[[nodiscard]] bool is_valid_name(ByteView name);
/// The kind whose name is a type by itself.
[[nodiscard]] std::optional<Kind> find_primitive(ByteView name);

}  // namespace weir::avro
