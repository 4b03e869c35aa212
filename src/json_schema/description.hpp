#pragma once

#include "json_schema/document.hpp"
#include "schema/definition.hpp"

namespace weir::json_schema {

/// The text of a closed object with these columns. The properties of `earlier`, the schema before
/// it, that are not columns now stay as retired ones, because stored records still have them.
[[nodiscard]] Result<std::string> describe_columns(ByteView name,
                                                   std::span<const schema::Column> columns,
                                                   const Node* earlier);

}  // namespace weir::json_schema
