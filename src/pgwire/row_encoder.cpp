#include "pgwire/row_encoder.hpp"

#include "dialect/pg_types.hpp"
#include "pgwire/messages.hpp"

namespace weir::pgwire {
namespace {

using sql::ColumnValues;
using sql::Type;

constexpr size_t max_row_bytes = 1 * gib;

char* write_word(char* out, int32_t word) {
  store_big_endian(out, word);
  return out + sizeof word;
}

/// Writes a value after its length, or a length of -1 for NULL.
char* write_sized(char* out, const ColumnValues& column, size_t row, auto write) {
  if (column.is_null(row)) return write_word(out, -1);
  char* const value = out + sizeof(int32_t);
  char* const end = write(value, column, row);
  write_word(out, static_cast<int32_t>(end - value));
  return end;
}

}  // namespace

ColumnEncoder::ColumnEncoder(Type type, Format format)
    : encode_((format == Format::text ? text_encoder : binary_encoder)(element_of(type))),
      expansion_(element_of(type) == Type::bytea && format == Format::text
                     ? 2
                     : static_cast<uint8_t>(is_string(element_of(type)))),
      is_array_(is_array(type)),
      format_(format),
      element_oid_(oid_of(element_of(type))) {}

size_t ColumnEncoder::scalar_room(const ColumnValues& column, size_t row) const {
  if (expansion_ == 0) return max_scalar_bytes;
  // A bytea starts with two characters.
  return expansion_ * (column.at<std::string_view>(row).size() + 1);
}

size_t ColumnEncoder::room(const ColumnValues& column, size_t row) const {
  if (!is_array_) return scalar_room(column, row);
  const auto [offset, length] = column.at<sql::Slice>(row);
  // An element has a length, or quotes and a comma, and each of its bytes may take an escape.
  size_t bytes = max_scalar_bytes + length * (sizeof(int32_t) + 1);
  for (size_t index = offset; index < offset + length; ++index) {
    if (column.elements->is_null(index)) continue;
    bytes += (expansion_ == 0 ? 1 : 2) * scalar_room(*column.elements, index);
  }
  return bytes;
}

char* ColumnEncoder::write_array(char* out, const ColumnValues& column, size_t row) const {
  const auto slice = column.at<sql::Slice>(row);
  return format_ == Format::text ? write_text_array(out, *column.elements, slice)
                                 : write_binary_array(out, *column.elements, slice);
}

char* ColumnEncoder::write_text_array(char* out, const ColumnValues& elements,
                                      sql::Slice slice) const {
  *out++ = '{';
  for (size_t index = slice.offset; index < slice.offset + slice.length; ++index) {
    if (index > slice.offset) *out++ = ',';
    out = elements.is_null(index) ? std::copy_n("NULL", 4, out)
                                  : sql::quote_element(out, encode_(out, elements, index));
  }
  *out++ = '}';
  return out;
}

char* ColumnEncoder::write_binary_array(char* out, const ColumnValues& elements,
                                        sql::Slice slice) const {
  const int32_t dimensions = slice.length > 0 ? 1 : 0;
  char* const has_nulls = write_word(out, dimensions);
  out = write_word(write_word(has_nulls, 0), static_cast<int32_t>(element_oid_));
  if (dimensions == 0) return out;
  const int32_t first_subscript = 1;
  out = write_word(write_word(out, static_cast<int32_t>(slice.length)), first_subscript);
  for (size_t index = slice.offset; index < slice.offset + slice.length; ++index) {
    if (elements.is_null(index)) write_word(has_nulls, 1);
    out = write_sized(out, elements, index, encode_);
  }
  return out;
}

RowEncoder::RowEncoder(std::span<const sql::Column> columns, std::span<const Format> formats) {
  for (size_t index = 0; index < columns.size(); ++index) {
    if (!encoders_.emplace_back(columns[index].type, format_at(formats, index)).is_bounded()) {
      unbounded_.push_back(index);
    }
  }
}

sql::Outcome<void> RowEncoder::write(Output& output, char message, const sql::Rows& rows,
                                     size_t row) const {
  const ColumnValues* column = rows.columns.data();
  size_t room = (encoders_.size() + 1) * (sizeof(int32_t) + max_scalar_bytes);
  for (const size_t index : unbounded_) {
    if (!column[index].is_null(row)) room += encoders_[index].room(column[index], row);
  }
  if (room > max_row_bytes) {
    return sql::refuse(sql::Condition::program_limit_exceeded,
                       "a result row can have at most {} bytes", max_row_bytes);
  }
  char* const start = output.reserve(room);
  *start = message;
  store_big_endian(start + 5, static_cast<int16_t>(encoders_.size()));
  char* end = start + 7;
  for (const ColumnEncoder& encoder : encoders_) {
    end = write_sized(end, *column++, row, [&](char* out, const ColumnValues& values, size_t at) {
      return encoder.write(out, values, at);
    });
  }
  write_word(start + 1, static_cast<int32_t>(end - start - 1));
  output.commit(end);
  return {};
}

}  // namespace weir::pgwire
