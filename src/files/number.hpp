#pragma once

#include "base/bytes.hpp"
#include "files/options.hpp"

namespace weir::files {

/// The most digits that an exponent can add to a number's text.
constexpr int max_exponent = 340;

/// A number as somebody wrote it, with every digit.
struct Number {
  /// What else the text could well be.
  enum class Doubt : uint8_t {
    none,
    /// `+31`, unless it is among negative numbers or fractions.
    signed_label,
    /// `555 123 456`, `(1)` or `10.100.200.123`, unless it is among other numbers.
    grouped_label,
    /// `007`, `+15551234567` or `12E3`, whatever it is among.
    code,
  };

  /// The digits on each side of the mark once the exponent is applied. `whole` is at least `0`, and
  /// has no other leading zero.
  ByteView whole;
  ByteView fraction;
  bool is_negative = false;
  /// Whether it has a point or a comma, and so depends on which is the decimal mark.
  bool is_punctuated = false;
  bool has_exponent = false;
  Doubt doubt = Doubt::none;

  [[nodiscard]] bool fits_64_bits() const;
  /// The nearest double, if there is one.
  [[nodiscard]] std::optional<double> to_double() const;
  /// Whether that double prints as the same number.
  [[nodiscard]] bool survives_as_double() const;
};

/// Takes separators of thousands, exponents, and accountants' negatives. `number` points into
/// `text` or `scratch`.
[[nodiscard]] bool parse_number(ByteView text, DecimalMark mark, Bytes& scratch, Number& number);

/// `NaN`, `Infinity` or `-Infinity`, for the usual spellings of those.
[[nodiscard]] std::optional<ByteView> parse_non_finite(ByteView text);

}  // namespace weir::files
