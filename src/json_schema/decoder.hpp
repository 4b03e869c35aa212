#pragma once

#include "json_schema/field.hpp"
#include "schema/definition.hpp"

namespace weir::json_schema {

struct RowReading {
  /// Otherwise a payload is the bare value of the row's only part.
  bool is_object = true;
  size_t max_nesting = 0;
  /// What the row belongs to, if anything. Only other writers may still send dropped fields.
  const schema::Definition* reader = nullptr;
};

/// Checks payloads and decodes them in one pass. The result does not refer to `row`.
[[nodiscard]] std::unique_ptr<schema::PayloadDecoder> make_row_decoder(
    const Field& row, const RowReading& reading, std::span<const schema::Wanted> wanted,
    const schema::DecodeOptions& options);

}  // namespace weir::json_schema
