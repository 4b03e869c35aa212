#pragma once

#include "schema/json_number.hpp"

namespace weir::json_schema {

namespace json = schema::json;
using json::Int128;

/// Checks JSON of any shape. Not thread-safe.
class SyntaxChecker {
 public:
  explicit SyntaxChecker(size_t max_nesting) : max_nesting_(max_nesting) {}

  /// The place after the value at or after `next`, which lies inside `depth` objects and arrays.
  /// Null if it is malformed or too deep. The text is padded, and a number does not end it.
  [[nodiscard]] const char* skip(const char* next, const char* end, size_t depth);
  /// Whether all of `text`, which needs no padding, is one value.
  [[nodiscard]] bool accepts(ByteView text, size_t depth);
  /// Whether an object or array may open at that depth.
  [[nodiscard]] bool has_room(size_t depth) {
    was_too_deep_ = depth >= max_nesting_;
    return !was_too_deep_;
  }
  /// Why the last call failed, to follow the name of what was checked.
  [[nodiscard]] std::string take_problem();

 private:
  size_t max_nesting_;
  bool was_too_deep_ = false;
  std::string scratch_;
  std::string copy_;
};

/// Copies `text` to `storage`. The result is the text and a space, with padding after it.
ByteView pad(ByteView text, std::string& storage);

/// The most that one byte of a string takes once it is escaped.
constexpr size_t max_escape_bytes = 6;
/// Writes a string with its quotes, and returns the place after it.
char* write_quoted(char* to, ByteView text);
[[nodiscard]] std::string quote(ByteView text);

/// Appends valid JSON as it is if it has one line, and otherwise without space between its tokens.
void append_on_one_line(ByteView text, std::string& to);

/// Ten to the power of at most 38.
[[nodiscard]] Int128 power_of_ten(int exponent);

/// The number times ten to the power of `scale`, if that is an integer of 128 bits.
[[nodiscard]] std::optional<Int128> scale_exactly(const json::Number& number, int scale);

/// Writes `value` over ten to the power of `scale`, with that many digits after the point.
char* write_decimal(char* to, Int128 value, int scale);
/// Writes the shortest digits that read back the same, never as an integer. It must be finite.
char* write_real(char* to, double value);
char* write_real(char* to, float value);

/// No number, date, time, interval or UUID is written longer.
constexpr size_t max_scalar_bytes = 96;

}  // namespace weir::json_schema
