#pragma once

#include "files/reading.hpp"
#include "files/table.hpp"

/// Writes cells as the JSON that a stream's columns take. Each function returns the end of what it
/// wrote.
namespace weir::files {

/// The room that text of this size may need.
[[nodiscard]] constexpr size_t max_written_bytes(size_t text_bytes) {
  return 6 * text_bytes + max_exponent + 64;
}

[[nodiscard]] char* write_string(char* out, ByteView text);

/// Null if the cell is no such value as the binding's target holds.
[[nodiscard]] char* write_value(char* out, Reading& cell, const Binding& binding);

/// What such a value is called, with its article.
[[nodiscard]] std::string_view describe(Kind kind);

}  // namespace weir::files
