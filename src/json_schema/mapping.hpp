#pragma once

#include "json_schema/document.hpp"
#include "json_schema/field.hpp"
#include "schema/definition.hpp"

namespace weir::json_schema {

/// A schema as SQL sees it.
struct Mapping {
  /// An object's properties, or else the one part `value`.
  Field row;
  bool is_record = false;
  std::vector<schema::Schema::Spelling> spellings;
};

/// `root` is linked. `owner` only stands as the writer of its defaults.
[[nodiscard]] Result<Mapping> map_schema(const Node& root, const schema::Definition& owner,
                                         size_t max_nesting);

}  // namespace weir::json_schema
