#include "json_schema/syntax.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "record/compression.hpp"
#include "schema/json_items.hpp"

namespace weir::json_schema {
namespace {

__extension__ using Unsigned128 = unsigned __int128;

constexpr auto wide_powers = [] {
  std::array<Int128, 39> powers{1};
  for (size_t place = 1; place < powers.size(); ++place) powers[place] = powers[place - 1] * 10;
  return powers;
}();

/// As many digits as 64 bits always hold.
constexpr int word_digits = 19;

char* write_digits(char* to, Unsigned128 value) {
  if (value <= UINT64_MAX) [[likely]] {
    return std::to_chars(to, to + word_digits + 1, static_cast<uint64_t>(value)).ptr;
  }
  const auto divisor = static_cast<Unsigned128>(wide_powers[word_digits]);
  to = write_digits(to, value / divisor);
  auto rest = static_cast<uint64_t>(value % divisor);
  for (int place = word_digits; place-- > 0; rest /= 10) {
    to[place] = static_cast<char>('0' + rest % 10);
  }
  return to + word_digits;
}

template <typename Real>
char* write_shortest(char* to, Real value) {
  char* const limit = to + max_scalar_bytes;
  // In fixed notation a large number would show all the digits of its binary value.
  if (std::abs(value) >= (sizeof value == sizeof(float) ? 1e7 : 1e15)) {
    return std::to_chars(to, limit, value, std::chars_format::scientific).ptr;
  }
  char* const end = std::to_chars(to, limit, value).ptr;
  return ByteView(to, end).find_first_of(".e") == ByteView::npos ? std::copy_n(".0", 2, end) : end;
}

}  // namespace

const char* SyntaxChecker::skip(const char* next, const char* end, size_t depth) {
  next = json::skip_space(next, end);
  if (next >= end) return nullptr;
  if (*next == '"') return json::read_string(next, end, scratch_).after;
  if (*next <= '9') {
    json::Number number;
    return json::read_number(next, end, number);
  }
  if (*next == 'n') return json::read_null(next);
  if (*next != '[' && *next != '{') return json::read_boolean(next);
  if (!has_room(depth)) return nullptr;
  if (*next == '[') {
    return json::read_items<']'>(next, end,
                                 [&](const char* item) { return skip(item, end, depth + 1); });
  }
  return json::read_items<'}'>(next, end, [&](const char* item) {
    item = json::read_key(item, end, scratch_).after;
    return item == nullptr ? nullptr : skip(item, end, depth + 1);
  });
}

bool SyntaxChecker::accepts(ByteView text, size_t depth) {
  text = pad(text, copy_);
  const char* const after = skip(text.begin(), text.end(), depth);
  return after != nullptr && json::skip_space(after, text.end()) == text.end();
}

std::string SyntaxChecker::take_problem() {
  if (!std::exchange(was_too_deep_, false)) return {};
  return "is nested deeper than max_nesting (" + std::to_string(max_nesting_) + ")";
}

ByteView pad(ByteView text, std::string& storage) {
  storage.assign(text).append(1 + record::read_padding_bytes, ' ');
  return {storage.data(), text.size() + 1};
}

char* write_quoted(char* to, ByteView text) {
  *to++ = '"';
  for (const char byte : text) {
    if (static_cast<uint8_t>(byte) >= ' ' && byte != '"' && byte != '\\') [[likely]] {
      *to++ = byte;
    } else if (const size_t simple = ByteView("\"\\\b\f\n\r\t").find(byte);
               simple != ByteView::npos) {
      *to++ = '\\';
      *to++ = "\"\\bfnrt"[simple];
    } else {
      to = std::copy_n(byte < 0x10 ? "\\u000" : "\\u001", 5, to);
      *to++ = "0123456789abcdef"[byte & 0xF];
    }
  }
  *to++ = '"';
  return to;
}

std::string quote(ByteView text) {
  std::string quoted(text.size() * max_escape_bytes + 2, '\0');
  quoted.resize(write_quoted(quoted.data(), text) - quoted.data());
  return quoted;
}

void append_on_one_line(ByteView text, std::string& to) {
  if (!text.contains('\n') && !text.contains('\r')) {
    to += text;
    return;
  }
  bool is_in_string = false;
  bool is_escaped = false;
  for (const char byte : text) {
    if (is_in_string || !json::is_space(byte)) to += byte;
    if (byte == '"' && !is_escaped) is_in_string = !is_in_string;
    is_escaped = byte == '\\' && !is_escaped;
  }
}

Int128 power_of_ten(int exponent) { return wide_powers[exponent]; }

std::optional<Int128> scale_exactly(const json::Number& number, int scale) {
  const int sign = number.is_negative() ? -1 : 1;
  const int64_t count = std::ssize(number.whole) + std::ssize(number.fraction);
  int64_t shift = scale + number.exponent.value_or(0) - std::ssize(number.fraction);
  if (count <= word_digits && shift >= 0 && shift <= word_digits) [[likely]] {
    using json::detail::append_digits;
    const uint64_t digits = append_digits(append_digits(0, number.whole), number.fraction);
    return sign * (digits * wide_powers[shift]);
  }
  Int128 value = 0;
  const auto append = [&](int digit) {
    return !__builtin_mul_overflow(value, 10, &value) &&
           !__builtin_add_overflow(value, sign * digit, &value);
  };
  int64_t kept = count + std::min<int64_t>(shift, 0);
  for (const ByteView digits : {number.whole, number.fraction}) {
    for (const char digit : digits) {
      if (kept-- > 0 ? !append(digit - '0') : digit != '0') return std::nullopt;
    }
  }
  for (; shift > 0 && value != 0; --shift) {
    if (!append(0)) return std::nullopt;
  }
  return value;
}

char* write_decimal(char* to, Int128 value, int scale) {
  auto magnitude = static_cast<Unsigned128>(value);
  if (value < 0) {
    *to++ = '-';
    magnitude = 0 - magnitude;
  }
  if (scale == 0) return write_digits(to, magnitude);
  const auto unit = static_cast<Unsigned128>(wide_powers[scale]);
  const bool is_narrow = (magnitude | unit) <= UINT64_MAX;
  const Unsigned128 whole =
      is_narrow ? static_cast<uint64_t>(magnitude) / static_cast<uint64_t>(unit) : magnitude / unit;
  char* const point = write_digits(to, whole);
  // A leading one keeps the fraction's zeros, and then becomes the point.
  char* const end = write_digits(point, magnitude - whole * unit + unit);
  *point = '.';
  return end;
}

char* write_real(char* to, double value) {
  // Most doubles in records are prices and measurements, whose few digits an integer gives sooner.
  if (value != 0 && std::abs(value) < 1e11) {
    const auto scaled = static_cast<int64_t>(value * 1e4 + std::copysign(0.5, value));
    if (static_cast<double>(scaled) / 1e4 == value) {
      char* const end = write_decimal(to, scaled, 4);
      return end - int{scaled % 10 == 0} - int{scaled % 100 == 0} - int{scaled % 1000 == 0};
    }
  }
  return write_shortest(to, value);
}

char* write_real(char* to, float value) { return write_shortest(to, value); }

}  // namespace weir::json_schema
