#pragma once

#include "json_schema/document.hpp"

namespace weir::json_schema {

/// How the keywords of `reader` that hold no schemas allow less than those of `writer`, for values
/// of these types. Each reason follows a field's name.
[[nodiscard]] std::vector<std::string> narrowings(const Node& reader, const Node& writer,
                                                  Types types);

}  // namespace weir::json_schema
