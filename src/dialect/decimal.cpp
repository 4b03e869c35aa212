#include "dialect/decimal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/multiprecision/cpp_int.hpp>
#include <charconv>
#include <string>

#include "dialect/lexer.hpp"

namespace weir::sql {
namespace {

constexpr auto powers_of_ten = [] {
  std::array<Unsigned128, max_decimal_digits + 1> powers{1};
  for (size_t exponent = 1; exponent < powers.size(); ++exponent) {
    powers[exponent] = powers[exponent - 1] * 10;
  }
  return powers;
}();
constexpr Unsigned128 too_large = powers_of_ten.back();

std::optional<Int128> with_sign(Unsigned128 size, bool is_negative) {
  if (size >= too_large) return std::nullopt;
  return is_negative ? -static_cast<Int128>(size) : static_cast<Int128>(size);
}

bool scale_up(Unsigned128 size, int places, Unsigned128& scaled) {
  return places <= max_decimal_digits &&
         !__builtin_mul_overflow(size, powers_of_ten[places], &scaled);
}

constexpr int least_rounded_digits = 9;

/// Holds 38 digits times 10^76.
using Wide = boost::multiprecision::uint512_t;

template <typename Unsigned>
std::optional<Int128> rounded_quotient(const Unsigned& dividend, const Unsigned& divisor,
                                       bool is_negative) {
  Unsigned quotient = dividend / divisor;
  const Unsigned remainder = dividend - quotient * divisor;
  if (remainder >= divisor - remainder) ++quotient;
  if (quotient >= too_large) return std::nullopt;
  return with_sign(static_cast<Unsigned128>(quotient), is_negative);
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

bool take_minus(std::string_view& text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  return is_negative;
}

/// `digits * 10^-scale`, giving up trailing zeros only if it has to.
std::optional<Decimal> assemble(std::string_view digits, int64_t scale, bool is_negative) {
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  if (digits.empty()) {
    return Decimal{0, static_cast<int>(std::clamp<int64_t>(scale, 0, max_decimal_digits))};
  }
  const auto is_too_long = [&] { return std::max(std::ssize(digits), scale) > max_decimal_digits; };
  for (; is_too_long() && digits.ends_with('0'); --scale) digits.remove_suffix(1);
  if (is_too_long() || scale < -max_decimal_digits) return std::nullopt;
  Decimal value{0, static_cast<int>(scale)};
  for (const char digit : digits) value.units = value.units * 10 + (digit - '0');
  if (is_negative) value.units = -value.units;
  if (scale >= 0) return value;
  return value.units_at(0).transform([](Int128 units) { return Decimal{units, 0}; });
}

template <typename Float>
Outcome<Decimal> sure_digits(Float value) {
  char text[32];
  const auto written = std::to_chars(text, std::end(text), value, std::chars_format::general,
                                     std::numeric_limits<Float>::digits10);
  return parse_decimal({text, written.ptr});
}

}  // namespace

Int128 power_of_ten(int exponent) { return static_cast<Int128>(powers_of_ten[exponent]); }

std::string Decimal::text() const {
  std::string digits = fmt::format("{}{:0{}}", units < 0 ? "-" : "", magnitude(units), scale + 1);
  return scale > 0 ? digits.insert(digits.size() - scale, ".") : digits;
}

int Decimal::digits() const {
  const auto length = std::ranges::upper_bound(powers_of_ten, magnitude(units));
  return std::max({1, scale, static_cast<int>(length - powers_of_ten.begin())});
}

std::optional<Int128> Decimal::units_at(int new_scale) const {
  const Decimal source = new_scale < scale ? trimmed() : *this;
  Unsigned128 scaled = 0;
  if (new_scale < source.scale ||
      !scale_up(magnitude(source.units), new_scale - source.scale, scaled)) {
    return std::nullopt;
  }
  return with_sign(scaled, units < 0);
}

Decimal Decimal::trimmed() const {
  Decimal value = *this;
  for (int step = 16; step > 0; step /= 2) {
    const auto unit = static_cast<Int128>(powers_of_ten[step]);
    for (; value.scale >= step && value.units % unit == 0; value.scale -= step) value.units /= unit;
  }
  return value;
}

Outcome<Decimal> parse_decimal(std::string_view text) {
  constexpr std::string_view blanks = " \t\n\r";
  std::string_view rest = text.substr(0, text.find_last_not_of(blanks) + 1);
  rest.remove_prefix(std::min(rest.find_first_not_of(blanks), rest.size()));
  const bool is_negative = take_minus(rest);
  for (const auto* special : {"nan", "inf", "infinity"}) {
    if (!equal_ignoring_case(rest, special)) continue;
    return refuse(Condition::feature_not_supported, "a numeric cannot be {}; use float8", rest);
  }
  std::string digits(take_digits(rest));
  const size_t whole_digits = digits.size();
  if (rest.starts_with('.')) digits += take_digits(rest = rest.substr(1));
  auto scale = static_cast<int64_t>(digits.size() - whole_digits);
  bool is_valid = !digits.empty();
  if (rest.starts_with('e') || rest.starts_with('E')) {
    const bool shrinks = take_minus(rest = rest.substr(1));
    const std::string_view written = take_digits(rest);
    int32_t exponent = 0;
    is_valid &= std::from_chars(written.begin(), written.end(), exponent).ec == std::errc();
    scale += shrinks ? exponent : -exponent;
  }
  if (!is_valid || !rest.empty()) {
    return refuse(Condition::invalid_text_representation,
                  R"(invalid input syntax for type numeric: "{:.60}")", text);
  }
  if (const auto value = assemble(digits, scale, is_negative)) return *value;
  return refuse(Condition::numeric_value_out_of_range,
                "{:.60} needs more than the {} digits of a numeric; use float8", text,
                max_decimal_digits);
}

Outcome<Decimal> to_decimal(double value) { return sure_digits(value); }
Outcome<Decimal> to_decimal(float value) { return sure_digits(value); }

Decimal shorten_float(Decimal value) {
  if (value.scale <= bare_numeric_scale) return value;
  const Int128 units =
      *divide_rounded(value.units, power_of_ten(value.scale - bare_numeric_scale), 0);
  const bool is_slight = magnitude(units) >= powers_of_ten[least_rounded_digits - 1];
  return is_slight ? Decimal{units, bare_numeric_scale} : value;
}

std::optional<Int128> divide_rounded(Int128 dividend, Int128 divisor, int shift) {
  const bool is_negative = (dividend < 0) != (divisor < 0);
  if (Unsigned128 numerator = 0; scale_up(magnitude(dividend), shift, numerator)) {
    return rounded_quotient(numerator, magnitude(divisor), is_negative);
  }
  return rounded_quotient<Wide>(magnitude(dividend) * pow(Wide(10), shift), magnitude(divisor),
                                is_negative);
}

std::optional<Int128> multiply(Decimal left, Decimal right, int scale, Rounding rounding) {
  // Most values have far fewer places than their types, and then need no wider integer.
  const Decimal short_left = left.trimmed();
  const Decimal short_right = right.trimmed();
  Decimal exact{0, short_left.scale + short_right.scale};
  if (exact.scale <= scale &&
      !__builtin_mul_overflow(short_left.units, short_right.units, &exact.units)) {
    return exact.units_at(scale);
  }
  const Wide product = Wide(magnitude(left.units)) * magnitude(right.units);
  const Wide unit = powers_of_ten[left.scale + right.scale - scale];
  if (rounding == Rounding::forbidden && product % unit != 0) return std::nullopt;
  return rounded_quotient(product, unit, (left.units < 0) != (right.units < 0));
}

}  // namespace weir::sql
