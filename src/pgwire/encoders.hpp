#pragma once

#include <cstddef>

#include "dialect/values.hpp"

namespace weir::pgwire {

/// No value of a type that is not a string or an array takes more, in either format.
constexpr size_t max_scalar_bytes = 96;

/// Writes a value that is not NULL at `out`, and returns its end.
using ValueEncoder = char* (*)(char* out, const sql::ColumnValues& column, size_t row);

/// What PostgreSQL's output and send functions write, with its default settings, for a type
/// that is not an array.
[[nodiscard]] ValueEncoder text_encoder(sql::Type type);
[[nodiscard]] ValueEncoder binary_encoder(sql::Type type);

/// Makes an encoder of a function that takes the value itself.
template <typename Value, char* (*Write)(char*, Value)>
char* encode(char* out, const sql::ColumnValues& column, size_t row) {
  return Write(out, column.at<Value>(row));
}

}  // namespace weir::pgwire
