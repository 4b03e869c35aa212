#pragma once

#include "schema/definition.hpp"

/// JSON for rows that have no schema of their own. Neither result refers to its arguments.
namespace weir::json_schema {

/// Writes an object with these keys. The types can be any of DuckDB's, and only the columns' keys
/// and types matter. Inference reads back what it writes with no loss. No text has a line break.
[[nodiscard]] std::unique_ptr<schema::PayloadEncoder> make_object_encoder(
    std::span<const schema::Column> columns);

/// Reads objects as these columns, whose types are those that any format gives. It ignores the
/// writer. Payloads are spelled as `make_object_encoder` spells them, or as for a declared stream.
[[nodiscard]] std::unique_ptr<schema::PayloadDecoder> make_object_decoder(
    std::span<const schema::Column> columns, std::span<const schema::Wanted> wanted,
    const schema::DecodeOptions& options, const Limits& limits);

}  // namespace weir::json_schema
