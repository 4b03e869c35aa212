#pragma once

#include "avro/type.hpp"
#include "avro/wire.hpp"

namespace duckdb {
class Vector;
}

/// Converts single values between their encoding, their column and text. Each call returns false
/// with a fault rather than alter a value.
namespace weir::avro {

/// One value. Encoded, it is a number or some bytes. In a column it is text, or has a fixed width
/// and is the low bytes of `bits`.
struct Cell {
  __int128 bits = 0;
  ByteView text;
};

[[nodiscard]] inline bool holds_text(const Type& type) {
  return type.column.InternalType() == duckdb::PhysicalType::VARCHAR;
}

/// Turns what `writer` encoded into a value of the column of `reader`, to which it must resolve.
/// Neither is an enum. Its text has padding after it, and may end up in `scratch`.
[[nodiscard]] bool convert(const Type& writer, const Type& reader, size_t max_nesting, Cell& cell,
                           std::string& scratch, Fault& fault);

/// The value in a row of a flat vector, which must not be NULL.
[[nodiscard]] Cell load_cell(const duckdb::Vector& vector, size_t row);
/// Appends the encoding of a value of the type's column.
[[nodiscard]] bool write_cell(const Type& type, const Cell& cell, Bytes& to, Fault& fault);

/// Appends a value of the type's column as JSON. Bytes are in base 64.
void render_cell(const Type& type, const Cell& cell, std::string& to);
/// Appends the encoding of a value that is spelled as `render_cell` would, without any quotes.
[[nodiscard]] bool write_spelled(const Type& type, const std::string& text, Bytes& to,
                                 Fault& fault);

}  // namespace weir::avro
