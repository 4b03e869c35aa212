#include "schema/json_number.hpp"

#include <array>
#include <charconv>
#include <cstdlib>
#include <limits>
#include <utility>

namespace weir::schema::json {
namespace {

constexpr int64_t greatest_exponent = int64_t{1} << 40;

uint8_t saturate(int64_t digits) {
  return static_cast<uint8_t>(std::clamp<int64_t>(digits, 0, 255));
}

bool exceeds(ByteView digits, ByteView limit) {
  return digits.size() == limit.size() ? digits > limit : digits.size() > limit.size();
}

/// A number's digits without the zeros at either end.
struct Significand {
  ByteView head;
  ByteView tail;
  /// How many places the first digit lies before the point.
  int64_t magnitude = 0;

  explicit Significand(const Number& number) : head(number.whole), tail(number.fraction) {
    magnitude = std::ssize(head) + number.exponent.value_or(0);
    if (head == "0") {
      const size_t zeros = std::min(tail.find_first_not_of('0'), tail.size());
      head = {};
      tail.remove_prefix(zeros);
      magnitude -= static_cast<int64_t>(zeros) + 1;
    }
    tail = tail.substr(0, tail.find_last_not_of('0') + 1);
    if (tail.empty()) head = head.substr(0, head.find_last_not_of('0') + 1);
  }

  [[nodiscard]] size_t size() const { return head.size() + tail.size(); }
  [[nodiscard]] char operator[](size_t place) const {
    return place < head.size() ? head[place] : tail[place - head.size()];
  }
};

/// Whether the nearest double prints as the same number.
bool survives_double(const Number& number, const Significand& digits) {
  if (digits.size() > std::numeric_limits<double>::max_digits10) return false;
  if (digits.size() <= double_digits && std::abs(digits.magnitude) < 300) return true;
  double value = 0;
  if (std::from_chars(number.text.begin(), number.text.end(), value).ec != std::errc())
    return false;
  std::array<char, 32> printed{};
  std::to_chars(printed.begin(), printed.end(), std::abs(value), std::chars_format::scientific);
  size_t place = 0;
  for (const char* next = printed.data(); *next != 'e'; ++next) {
    if (*next == '.') continue;
    if (place == digits.size() || digits[place] != *next) return false;
    ++place;
  }
  return place == digits.size();
}

}  // namespace

void NumberRange::merge(const NumberRange& other) {
  whole_digits = std::max(whole_digits, other.whole_digits);
  scale = std::max(scale, other.scale);
  fractional |= other.fractional;
  beyond_bigint |= other.beyond_bigint;
  beyond_double |= other.beyond_double;
}

const char* detail::read_exponent(const char* next, const char* end, Number& number) {
  const bool negative = *next == '-';
  if (negative || *next == '+') ++next;
  const ByteView digits = read_digits(next, end);
  if (digits.empty()) return nullptr;
  int64_t exponent = 0;
  for (const char digit : digits) {
    exponent = std::min(exponent * 10 + (digit - '0'), greatest_exponent);
  }
  number.exponent = negative ? -exponent : exponent;
  return digits.end();
}

NumberRange detail::range_of_long(const Number& number) {
  if (number.fraction.empty() && !number.exponent) {
    const ByteView limit = number.is_negative() ? "9223372036854775808" : "9223372036854775807";
    return {.whole_digits = saturate(std::ssize(number.whole)),
            .beyond_bigint = exceeds(number.whole, limit),
            .beyond_double = exceeds(number.whole, "9007199254740992")};
  }
  const Significand digits(number);
  if (digits.size() == 0) return {.fractional = true};
  return {.whole_digits = saturate(digits.magnitude),
          .scale = saturate(static_cast<int64_t>(digits.size()) - digits.magnitude),
          .fractional = true,
          .beyond_double = !survives_double(number, digits)};
}

double detail::long_to_double(const Number& number) {
  double value = 0;
  std::from_chars(number.text.begin(), number.text.end(), value);
  return value;
}

Int128 to_decimal(const Number& number, int scale) {
  const Significand digits(number);
  if (digits.size() == 0) return 0;
  Int128 value = 0;
  for (size_t place = 0; std::cmp_less(place, digits.magnitude + scale); ++place) {
    value = value * 10 + (place < digits.size() ? digits[place] - '0' : 0);
  }
  return number.is_negative() ? -value : value;
}

}  // namespace weir::schema::json
