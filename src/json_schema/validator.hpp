#pragma once

#include "json_schema/document.hpp"
#include "schema/definition.hpp"

namespace weir::json_schema {

/// Refuses what `encoder` writes unless it meets the linked `schema`, which must outlive the
/// result. Columns' types say nothing of enums, ranges, patterns and the like, which consumers
/// check.
[[nodiscard]] std::unique_ptr<schema::PayloadEncoder> make_validating_encoder(
    std::unique_ptr<schema::PayloadEncoder> encoder, const Node& schema, size_t max_nesting);

}  // namespace weir::json_schema
