#include "schema/decimal.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <ranges>

namespace weir::schema {
namespace {

bool has_sign_bit(ByteView bytes) { return !bytes.empty() && (bytes.front() & 0x80) != 0; }

ByteView without_sign_extension(ByteView bytes) {
  while (bytes.size() > 1 && bytes[0] == (has_sign_bit(bytes.substr(1)) ? '\xFF' : '\0')) {
    bytes.remove_prefix(1);
  }
  return bytes;
}

void negate(Bytes& bytes) {
  unsigned carry = 1;
  for (char& byte : std::views::reverse(bytes)) {
    carry += static_cast<uint8_t>(~byte);
    byte = static_cast<char>(carry);
    carry >>= 8;
  }
}

/// Both numbers have a place in each byte, and the highest first.
Bytes change_base(ByteView places, unsigned from, unsigned to) {
  Bytes result;
  for (const char place : places) {
    unsigned carry = static_cast<uint8_t>(place);
    for (char& low : result) {
      carry += static_cast<uint8_t>(low) * from;
      low = static_cast<char>(carry % to);
      carry /= to;
    }
    for (; carry != 0; carry /= to) result += static_cast<char>(carry % to);
  }
  std::ranges::reverse(result);
  return result;
}

}  // namespace

__int128 load_signed(ByteView bytes) {
  auto bits = static_cast<unsigned __int128>(has_sign_bit(bytes) ? -1 : 0);
  for (const char byte : bytes) bits = bits << 8 | static_cast<uint8_t>(byte);
  return static_cast<__int128>(bits);
}

Bytes store_signed(__int128 value) {
  char bytes[sizeof value];
  store_big_endian(bytes, static_cast<uint64_t>(value >> 64));
  store_big_endian(bytes + sizeof(uint64_t), static_cast<uint64_t>(value));
  return Bytes(without_sign_extension({bytes, sizeof bytes}));
}

std::optional<Decimal> Decimal::from_bytes(ByteView unscaled, int64_t scale) {
  unscaled = without_sign_extension(unscaled);
  if (unscaled.size() > max_digits / 2 || scale < -max_digits || scale > max_digits) return {};
  Decimal number;
  number.scale_ = static_cast<int32_t>(scale);
  number.is_negative_ = has_sign_bit(unscaled);
  Bytes magnitude(unscaled);
  if (number.is_negative_) negate(magnitude);
  number.digits_ = change_base(magnitude, 256, 10);
  for (char& digit : number.digits_) digit += '0';
  if (number.precision() > max_digits) return {};
  return number;
}

std::optional<Decimal> Decimal::parse(ByteView text) {
  Decimal number;
  number.is_negative_ = absl::ConsumePrefix(&text, "-");
  int32_t exponent = 0;
  if (const size_t mark = text.find_first_of("eE"); mark != ByteView::npos) {
    if (!absl::SimpleAtoi(text.substr(mark + 1), &exponent)) return {};
    text = text.substr(0, mark);
  }
  const size_t point = std::min(text.find('.'), text.size());
  const ByteView fraction = text.substr(std::min(point + 1, text.size()));
  std::string& digits = number.digits_.assign(text, 0, point).append(fraction);
  if (digits.empty() || !std::ranges::all_of(digits, absl::ascii_isdigit)) return {};
  digits.erase(0, digits.find_first_not_of('0'));
  const int64_t scale = std::ssize(fraction) - exponent;
  if (digits.size() > max_digits || scale < -max_digits || scale > max_digits) return {};
  number.scale_ = static_cast<int32_t>(scale);
  number.is_negative_ &= !digits.empty();
  return number;
}

bool Decimal::rescale(int32_t scale) {
  for (; !digits_.empty() && scale_ > scale; --scale_) {
    if (digits_.back() != '0') return false;
    digits_.pop_back();
  }
  if (!digits_.empty()) digits_.append(scale - scale_, '0');
  scale_ = scale;
  return true;
}

Bytes Decimal::to_bytes() const {
  std::string places = digits_;
  for (char& place : places) place -= '0';
  Bytes bytes = '\0' + change_base(places, 10, 256);
  if (is_negative_) negate(bytes);
  return Bytes(without_sign_extension(bytes));
}

std::string Decimal::to_text() const {
  std::string text = digits_;
  if (scale_ < 0 && !text.empty()) text.append(-scale_, '0');
  const size_t places = std::max(scale_, 0);
  if (text.size() <= places) text.insert(0, places + 1 - text.size(), '0');
  if (places > 0) text.insert(text.size() - places, 1, '.');
  return is_negative_ ? '-' + text : text;
}

}  // namespace weir::schema
