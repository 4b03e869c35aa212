#pragma once

#include "json_schema/field.hpp"
#include "schema/definition.hpp"

namespace weir::json_schema {

/// Writes the parts of `row` as an object, or else its only part as a bare value.
[[nodiscard]] std::unique_ptr<schema::PayloadEncoder> make_row_encoder(const Field& row,
                                                                       bool is_object,
                                                                       size_t max_nesting);

}  // namespace weir::json_schema
