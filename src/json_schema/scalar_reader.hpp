#pragma once

#include "json_schema/field.hpp"
#include "json_schema/syntax.hpp"

namespace weir::json_schema {

/// Converts numbers and strings to one type, other than text, without changing their values.
class ScalarReader {
 public:
  ScalarReader(const Field& field, int64_t timestamp_unit_ns);

  /// Each gives the bytes that a vector holds for the value, unless the type cannot hold it.
  [[nodiscard, gnu::always_inline]] bool from_number(const json::Number& number,
                                                     Int128& bytes) const {
    if (number.is_short()) [[likely]] {
      if (type_ == duckdb::LogicalTypeId::DOUBLE) {
        bytes = std::bit_cast<uint64_t>(json::to_double(number));
        return true;
      }
      if (is_integer_ && number.fraction.empty()) {
        bytes = json::to_bigint(number);
        return bytes >= least_ && bytes <= greatest_;
      }
    }
    return from_any_number(number, bytes);
  }
  /// A block after `text` must be readable.
  [[nodiscard]] bool from_string(ByteView text, Int128& bytes);
  /// The same for a map's key, where numbers and booleans are in quotes too.
  [[nodiscard]] bool from_key(ByteView text, Int128& bytes);

 private:
  bool from_any_number(const json::Number& number, Int128& bytes) const;
  bool from_quoted_number(ByteView text, Int128& bytes);
  bool from_nanoseconds(Int128 nanoseconds, Int128& bytes) const;
  bool from_iso8601(ByteView text, Int128& bytes) const;

  duckdb::LogicalTypeId type_;
  bool is_integer_ = false;
  bool takes_numbers_ = true;
  /// How many places a number's point moves to give a decimal's digits, or nanoseconds.
  int scale_ = 0;
  /// What a date, time or timestamp counts in. Zero for other types.
  int64_t unit_ns_ = 0;
  Int128 least_ = 0;
  Int128 greatest_ = 0;
  std::string scratch_;
};

/// The least and greatest values of an integer type, other than UHUGEINT.
[[nodiscard]] std::pair<Int128, Int128> range_of_integer(const duckdb::LogicalType& type);

}  // namespace weir::json_schema
