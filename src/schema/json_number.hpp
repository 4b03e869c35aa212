#pragma once

#include <algorithm>

#include "schema/json_text.hpp"

namespace weir::schema::json {

__extension__ using Int128 = __int128;

/// The digits of a decimal that a double always gives back.
constexpr size_t double_digits = 15;

/// A number as it was written.
struct Number {
  ByteView text;
  ByteView whole;
  ByteView fraction;
  /// Saturates far beyond what any type holds.
  std::optional<int64_t> exponent;

  [[nodiscard]] bool is_negative() const { return text.front() == '-'; }
  [[nodiscard]] bool is_short() const {
    return !exponent && whole.size() + fraction.size() <= double_digits;
  }
};

/// What a type needs in order to hold some numbers exactly.
struct NumberRange {
  /// The most digits before and after the point. Both saturate.
  uint8_t whole_digits = 0;
  uint8_t scale = 0;
  bool fractional = false;
  bool beyond_bigint = false;
  bool beyond_double = false;

  [[nodiscard]] bool covers(const NumberRange& other) const {
    return other.whole_digits <= whole_digits && other.scale <= scale &&
           other.fractional <= fractional && other.beyond_bigint <= beyond_bigint &&
           other.beyond_double <= beyond_double;
  }
  void merge(const NumberRange& other);
};

namespace detail {

[[gnu::always_inline]] inline ByteView read_digits(const char* first, const char* end) {
  for (const char* next = first; next < end; next += Block::size) {
    if (const uint32_t found = Block(next).not_digits(); found != 0) {
      return {first, next + std::countr_zero(found)};
    }
  }
  return {};
}

const char* read_exponent(const char* next, const char* end, Number& number);
NumberRange range_of_long(const Number& number);
double long_to_double(const Number& number);

constexpr uint64_t powers_of_ten[] = {1,       10,        100,        1'000,      10'000,
                                      100'000, 1'000'000, 10'000'000, 100'000'000};

/// Converts up to eight digits at a time, by adding neighbours, then pairs, then fours. A loop over
/// digits would be mispredicted whenever their count varies.
[[gnu::always_inline]] inline uint64_t append_digits(uint64_t value, ByteView digits) {
  while (!digits.empty()) {
    const size_t count = std::min(digits.size(), sizeof(uint64_t));
    uint64_t word = 0;
    std::memcpy(&word, digits.data(), sizeof word);
    word = (word & 0x0F0F'0F0F'0F0F'0F0F) << (64 - 8 * count);
    word = (word * 10 + (word >> 8)) & 0x00FF'00FF'00FF'00FF;
    word = (word * 100 + (word >> 16)) & 0x0000'FFFF'0000'FFFF;
    word = (word * 10'000 + (word >> 32)) & 0xFFFF'FFFF;
    value = value * powers_of_ten[count] + word;
    digits.remove_prefix(count);
  }
  return value;
}

}  // namespace detail

/// Reads the number at `next`, inside an object or an array. Returns the place after it, which is
/// null if it is malformed, and may be past `end` if the text is cut short.
[[gnu::always_inline]] inline const char* read_number(const char* next, const char* end,
                                                      Number& number) {
  const char* const first = next;
  if (*next == '-') ++next;
  number.whole = detail::read_digits(next, end);
  if (number.whole.empty() || (*next == '0' && number.whole.size() > 1)) return nullptr;
  next += number.whole.size();
  if (*next == '.') {
    number.fraction = detail::read_digits(++next, end);
    if (number.fraction.empty()) return nullptr;
    next += number.fraction.size();
  }
  if ((*next | 0x20) == 'e') [[unlikely]] {
    next = detail::read_exponent(next + 1, end, number);
    if (next == nullptr) return nullptr;
  }
  number.text = ByteView(first, next);
  return next;
}

[[gnu::always_inline]] inline NumberRange range_of(const Number& number) {
  if (!number.is_short()) return detail::range_of_long(number);
  return {.whole_digits = static_cast<uint8_t>(number.whole.size() - (number.whole[0] == '0')),
          .scale = static_cast<uint8_t>(number.fraction.size()),
          .fractional = !number.fraction.empty()};
}

/// Each conversion is for a number whose range the type covers.
[[gnu::always_inline]] inline int64_t to_bigint(const Number& number) {
  const uint64_t magnitude = detail::append_digits(0, number.whole);
  return static_cast<int64_t>(number.is_negative() ? 0 - magnitude : magnitude);
}

[[gnu::always_inline]] inline double to_double(const Number& number) {
  if (!number.is_short()) return detail::long_to_double(number);
  // Both operands are exact, so the division is the only rounding.
  static constexpr double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                      1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const auto digits = static_cast<int64_t>(
      detail::append_digits(detail::append_digits(0, number.whole), number.fraction));
  const double magnitude = static_cast<double>(digits) / powers[number.fraction.size()];
  return number.is_negative() ? -magnitude : magnitude;
}

/// The number times ten to the power of `scale`.
Int128 to_decimal(const Number& number, int scale);

}  // namespace weir::schema::json
