#include "files/number.hpp"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace weir::files {
namespace {

using Doubt = Number::Doubt;

constexpr size_t shortest_phone_number = 7;

ByteView take_digit_run(ByteView& text) {
  size_t count = 0;
  while (count < text.size() && static_cast<uint8_t>(text[count] - '0') < 10) ++count;
  const ByteView digits(text.data(), count);
  text.remove_prefix(count);
  return digits;
}

ByteView without_leading_zeros(ByteView digits) {
  while (digits.starts_with('0')) digits.remove_prefix(1);
  return digits;
}

/// What most programs write.
bool parse_plain_number(ByteView text, char mark, Number& number) {
  number = {.is_negative = text.starts_with('-')};
  if (number.is_negative) text.remove_prefix(1);
  number.whole = take_digit_run(text);
  if (number.whole.empty() || (number.whole.size() > 1 && number.whole[0] == '0')) return false;
  if (text.empty()) return true;
  if (text[0] != mark) return false;
  text.remove_prefix(1);
  number.is_punctuated = true;
  number.fraction = take_digit_run(text);
  return text.empty() && !number.fraction.empty();
}

/// Returns whether the sign was a plus.
bool take_sign(ByteView& text, Number& number) {
  if (absl::ConsumePrefix(&text, "+")) return true;
  number.is_negative = absl::ConsumePrefix(&text, "-") || absl::ConsumePrefix(&text, "\u2212");
  if (number.is_negative) return false;
  // Without punctuation, `(1)` may be a footnote, and `18-` is as likely a range.
  const bool is_bare = text.find_first_of(".,") == ByteView::npos;
  if (text.starts_with('(') && text.ends_with(')')) {
    text = text.substr(1, text.size() - 2);
    number.is_negative = true;
    if (is_bare) number.doubt = Doubt::grouped_label;
  } else if (!is_bare) {
    number.is_negative = absl::ConsumeSuffix(&text, "-");
  }
  return false;
}

/// Appends the groups that follow the first, which is in `digits`.
bool take_groups(ByteView& text, char mark, Bytes& digits, Number& number) {
  const auto separators =
      std::to_array<ByteView>({mark == '.' ? "," : ".", " ", "\u00a0", "\u202f", "'", "\u2019"});
  const auto found =
      std::ranges::find_if(separators, [&](ByteView known) { return text.starts_with(known); });
  if (found == separators.end()) return true;
  if (digits.empty() || digits.size() > 3 || digits[0] == '0') return false;
  const ByteView separator = *found;
  // India groups by two above the thousands.
  bool is_in_pairs = separator == "," && digits.size() < 3;
  bool is_in_threes = true;
  bool is_address = separator == "." && (digits.size() < 3 || digits <= "255");
  int count = 1;
  for (; absl::ConsumePrefix(&text, separator); ++count) {
    const ByteView group = take_digit_run(text);
    is_in_threes &= group.size() == 3;
    is_in_pairs &= group.size() == (text.starts_with(separator) ? 2 : 3);
    is_address &= group <= "255";
    digits += group;
  }
  number.is_punctuated = found == separators.begin();
  if (text.empty() && (separator == " " || (is_address && count == 4))) {
    number.doubt = Doubt::grouped_label;
  }
  return is_in_threes || is_in_pairs;
}

bool take_exponent(ByteView& text, int& exponent, Number& number) {
  if (!absl::ConsumePrefix(&text, "e") && !absl::ConsumePrefix(&text, "E")) return true;
  const bool is_negative = absl::ConsumePrefix(&text, "-");
  const bool has_sign = is_negative || absl::ConsumePrefix(&text, "+");
  const ByteView digits = take_digit_run(text);
  if (std::from_chars(digits.begin(), digits.end(), exponent).ec != std::errc()) return false;
  if (exponent > max_exponent) return false;
  if (is_negative) exponent = -exponent;
  number.has_exponent = true;
  if (!has_sign && !number.is_punctuated) number.doubt = Doubt::code;
  return true;
}

bool parse_any_number(ByteView text, char mark, Bytes& digits, Number& number) {
  number = {};
  const bool has_plus = take_sign(text, number);
  digits = take_digit_run(text);
  if (digits.size() > 1 && digits[0] == '0') number.doubt = Doubt::code;
  if (!take_groups(text, mark, digits, number)) return false;
  int64_t point = std::ssize(digits);
  if (text.starts_with(mark)) {
    text.remove_prefix(1);
    const ByteView fraction = take_digit_run(text);
    if (fraction.empty()) return false;
    digits += fraction;
    number.is_punctuated = true;
  } else if (has_plus && number.doubt != Doubt::code) {
    number.doubt = digits.size() >= shortest_phone_number ? Doubt::code : Doubt::signed_label;
  }
  int exponent = 0;
  if (digits.empty() || !take_exponent(text, exponent, number) || !text.empty()) return false;
  point += exponent;
  if (point < 0) digits.insert(0, -std::exchange(point, 0), '0');
  if (point > std::ssize(digits)) digits.resize(point, '0');
  number.whole = without_leading_zeros(ByteView(digits).substr(0, point));
  if (number.whole.empty()) number.whole = "0";
  number.fraction = ByteView(digits).substr(point);
  return true;
}

Bytes significant_digits(ByteView whole, ByteView fraction) {
  Bytes digits = absl::StrCat(whole, fraction);
  digits.erase(digits.find_last_not_of('0') + 1);
  return Bytes(without_leading_zeros(digits));
}

}  // namespace

bool Number::fits_64_bits() const {
  const ByteView most = is_negative ? "9223372036854775808" : "9223372036854775807";
  return whole.size() < most.size() || (whole.size() == most.size() && whole <= most);
}

std::optional<double> Number::to_double() const {
  const Bytes text = absl::StrCat(is_negative ? "-" : "", whole, ".", fraction, "0");
  double value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return {};
  return value;
}

bool Number::survives_as_double() const {
  if (whole.size() + fraction.size() <= std::numeric_limits<double>::digits10) return true;
  const std::optional<double> value = to_double();
  if (!value) return false;
  std::array<char, 32> buffer{};
  ByteView shortest(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), std::abs(*value),
                                                 std::chars_format::scientific)
                                       .ptr);
  const ByteView first = take_digit_run(shortest);
  absl::ConsumePrefix(&shortest, ".");
  return significant_digits(first, take_digit_run(shortest)) == significant_digits(whole, fraction);
}

bool parse_number(ByteView text, DecimalMark mark, Bytes& scratch, Number& number) {
  const char letter = mark == DecimalMark::point ? '.' : ',';
  return parse_plain_number(text, letter, number) ||
         parse_any_number(text, letter, scratch, number);
}

std::optional<ByteView> parse_non_finite(ByteView text) {
  if (text == "NaN" || text == "nan") return "NaN";
  const bool is_negative = absl::ConsumePrefix(&text, "-");
  if (!is_negative) absl::ConsumePrefix(&text, "+");
  if (!absl::EqualsIgnoreCase(text, "inf") && !absl::EqualsIgnoreCase(text, "infinity")) return {};
  return is_negative ? "-Infinity" : "Infinity";
}

}  // namespace weir::files
