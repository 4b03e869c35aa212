#pragma once

#include <cstddef>

#include "dialect/values.hpp"

/// What PostgreSQL's output functions write, with its default settings.
namespace weir::sql {

/// No value of a type that is not a string or an array takes more, as text or in binary.
constexpr size_t max_scalar_bytes = 96;

/// Writes a value that is not NULL at `out`, and returns its end.
using ValueEncoder = char* (*)(char* out, const ColumnValues& column, size_t row);

/// For a type that is not an array.
[[nodiscard]] ValueEncoder text_encoder(Type type);

/// Quotes the element of an array that lies between `start` and `end`, if it needs that, and
/// returns its new end. There must be room for twice its bytes, and two more.
char* quote_element(char* start, char* end);

/// Makes an encoder of a function that takes the value itself.
template <typename Value, char* (*Write)(char*, Value)>
char* encode(char* out, const ColumnValues& column, size_t row) {
  return Write(out, column.at<Value>(row));
}

}  // namespace weir::sql
