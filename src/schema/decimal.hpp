#pragma once

#include <optional>
#include <string>

#include "base/bytes.hpp"

namespace weir::schema {

/// For exponents up to 38.
constexpr __int128 power_of_ten(int exponent) {
  __int128 power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

/// Reads big-endian two's complement of at most 16 bytes.
[[nodiscard]] __int128 load_signed(ByteView bytes);
/// The fewest bytes of big-endian two's complement that hold `value`.
[[nodiscard]] Bytes store_signed(__int128 value);

/// An exact number, for those that pass 128 bits or must change their scale.
class Decimal {
 public:
  /// PostgreSQL's limit for a declared precision. Conversions take its square in time.
  static constexpr int32_t max_digits = 1000;

  /// From big-endian two's complement. Nothing if the number or the scale passes `max_digits`.
  [[nodiscard]] static std::optional<Decimal> from_bytes(ByteView unscaled, int64_t scale);
  /// From digits with an optional sign, point and exponent, within the same limits.
  [[nodiscard]] static std::optional<Decimal> parse(ByteView text);

  /// False if that would drop a digit other than zero.
  [[nodiscard]] bool rescale(int32_t scale);
  [[nodiscard]] int32_t scale() const { return scale_; }
  [[nodiscard]] int32_t precision() const { return static_cast<int32_t>(digits_.size()); }
  /// The unscaled number, as `store_signed` would write it.
  [[nodiscard]] Bytes to_bytes() const;
  [[nodiscard]] std::string to_text() const;

 private:
  bool is_negative_ = false;
  /// With no leading zeros, so that zero has none.
  std::string digits_;
  int32_t scale_ = 0;
};

}  // namespace weir::schema
