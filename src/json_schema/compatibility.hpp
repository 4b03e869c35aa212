#pragma once

#include "json_schema/document.hpp"

namespace weir::json_schema {

/// Why the linked schema `reader` may refuse what `writer` allows, each with the field's path. A
/// required property may be missing if it has a default. Time is bounded: a pair that is too
/// complex to compare gets an objection that says so.
[[nodiscard]] std::vector<std::string> find_objections(const Node& reader, const Node& writer);

}  // namespace weir::json_schema
