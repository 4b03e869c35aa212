#pragma once

#include <span>
#include <vector>

#include "pgwire/encoders.hpp"
#include "pgwire/output.hpp"
#include "pgwire/types.hpp"

namespace weir::pgwire {

/// Writes the values of one type, which may be an array, in one format.
class ColumnEncoder {
 public:
  ColumnEncoder(sql::Type type, Format format);

  /// Whether every value fits in `max_scalar_bytes`.
  [[nodiscard]] bool is_bounded() const { return expansion_ == 0 && !is_array_; }
  /// The most that `write` can need for a value that is not NULL.
  [[nodiscard]] size_t room(const sql::ColumnValues& column, size_t row) const;
  /// Writes a value that is not NULL at `out`, and returns its end.
  char* write(char* out, const sql::ColumnValues& column, size_t row) const {
    return is_array_ ? write_array(out, column, row) : encode_(out, column, row);
  }

 private:
  [[nodiscard]] size_t scalar_room(const sql::ColumnValues& column, size_t row) const;
  char* write_array(char* out, const sql::ColumnValues& column, size_t row) const;
  char* write_text_array(char* out, const sql::ColumnValues& elements, sql::Slice slice) const;
  char* write_binary_array(char* out, const sql::ColumnValues& elements, sql::Slice slice) const;

  ValueEncoder encode_;
  /// What each byte of a string can become; 0 for types of bounded size.
  uint8_t expansion_;
  bool is_array_;
  Format format_;
  uint32_t element_oid_;
};

/// Writes rows as a count of fields, each with its length, as DataRow and binary COPY have them.
class RowEncoder {
 public:
  RowEncoder() = default;
  RowEncoder(std::span<const sql::Column> columns, std::span<const Format> formats);

  /// Writes one row as a message of the type `message`.
  [[nodiscard]] sql::Outcome<void> write(Output& output, char message, const sql::Rows& rows,
                                         size_t row) const;

 private:
  std::vector<ColumnEncoder> encoders_;
  /// The places of the columns whose values have to be measured.
  std::vector<size_t> unbounded_;
};

}  // namespace weir::pgwire
