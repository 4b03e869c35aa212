#pragma once

#include <optional>
#include <string_view>

#include "dialect/failure.hpp"
#include "dialect/values.hpp"

/// Exact arithmetic on counts of decimal units. An absent result does not fit in 38 digits.
namespace weir::sql {

constexpr int max_decimal_digits = 38;
/// The least number of decimal places in a quotient or an average, as in PostgreSQL.
constexpr int quotient_scale = 16;
/// The places of a bare NUMERIC whose values are not known when the statement is bound.
constexpr int bare_numeric_scale = 18;
/// The most places that multiplying a bare NUMERIC leads to.
constexpr int max_product_scale = 22;

struct Decimal {
  Int128 units = 0;
  int scale = 0;

  /// The least precision that holds the value at its scale.
  [[nodiscard]] int digits() const;
  /// The units at another scale. Also absent if digits would be lost.
  [[nodiscard]] std::optional<Int128> units_at(int new_scale) const;
  /// The same value without trailing zeros after the point.
  [[nodiscard]] Decimal trimmed() const;
  /// With all its places.
  [[nodiscard]] std::string text() const;
};

/// `exponent` is at most 38.
[[nodiscard]] Int128 power_of_ten(int exponent);

[[nodiscard]] constexpr Unsigned128 magnitude(Int128 value) {
  return value < 0 ? -static_cast<Unsigned128>(value) : value;
}

/// Reads PostgreSQL's syntax for a numeric, keeping the scale as written.
[[nodiscard]] Outcome<Decimal> parse_decimal(std::string_view text);

/// As in PostgreSQL, the digits of a float that are sure to survive a round trip.
[[nodiscard]] Outcome<Decimal> to_decimal(double value);
[[nodiscard]] Outcome<Decimal> to_decimal(float value);

/// A float has been rounded already, so this rounds it to the places of a bare NUMERIC, unless that
/// would leave fewer than nine digits.
[[nodiscard]] Decimal shorten_float(Decimal value);

/// `dividend * 10^shift / divisor`, with halves rounded away from zero. `divisor` is not zero.
[[nodiscard]] std::optional<Int128> divide_rounded(Int128 dividend, Int128 divisor, int shift);

enum class Rounding { allowed, forbidden };

/// The product's units at `scale`, which is at least that of each operand and at most their sum.
/// Also absent if that takes rounding that is forbidden.
[[nodiscard]] std::optional<Int128> multiply(Decimal left, Decimal right, int scale,
                                             Rounding rounding);

}  // namespace weir::sql
