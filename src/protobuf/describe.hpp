#pragma once

#include "schema/definition.hpp"

namespace weir::protobuf {

/// See `schema::Language::describe`.
[[nodiscard]] Result<std::string> describe(std::string_view name,
                                           std::span<const schema::Column> columns,
                                           std::span<const schema::DefinitionHandle> earlier);

}  // namespace weir::protobuf
