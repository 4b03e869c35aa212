#pragma once

#include "json_schema/document.hpp"
#include "json_schema/language.hpp"

namespace weir::json_schema {

/// Checks against the linked `schema`, which must outlive the result.
[[nodiscard]] TextCheck make_validator(const Node& schema, size_t max_nesting);

/// Refuses what `encoder` writes unless it passes the check.
[[nodiscard]] std::unique_ptr<schema::PayloadEncoder> make_validating_encoder(
    std::unique_ptr<schema::PayloadEncoder> encoder, TextCheck check);

}  // namespace weir::json_schema
