#pragma once

#include <emmintrin.h>

#include <bit>
#include <optional>
#include <string>

#include "base/bytes.hpp"

/// Steps through JSON text sixteen bytes at a time. `record::read_padding_bytes` after the text
/// must be readable. The `skip` functions trust the text to be valid.
namespace weir::schema::json {

/// Sixteen bytes, and masks that have a bit for each.
class Block {
 public:
  static constexpr int size = 16;

  explicit Block(const char* from)
      : bytes_(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))) {}

  template <char... Wanted>
  [[nodiscard]] uint32_t any_of() const {
    return mask((_mm_cmpeq_epi8(bytes_, _mm_set1_epi8(Wanted)) | ...));
  }
  [[nodiscard]] uint32_t same_as(Block other) const {
    return mask(_mm_cmpeq_epi8(bytes_, other.bytes_));
  }
  /// Quotes, backslashes, control characters, and the bytes beyond ASCII, which are negative.
  [[nodiscard]] uint32_t not_plain_text() const {
    return mask(_mm_cmplt_epi8(bytes_, _mm_set1_epi8(' ')) |
                _mm_cmpeq_epi8(bytes_, _mm_set1_epi8('"')) |
                _mm_cmpeq_epi8(bytes_, _mm_set1_epi8('\\')));
  }
  [[nodiscard]] uint32_t not_digits() const {
    return mask(_mm_cmplt_epi8(bytes_, _mm_set1_epi8('0')) |
                _mm_cmpgt_epi8(bytes_, _mm_set1_epi8('9')));
  }

  /// Writes `count`, that many of the bytes, which must be twelve at most, and then zeros.
  void store_with_size(uint32_t count, void* to) const {
    const __m128i places = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const __m128i kept = bytes_ & _mm_cmplt_epi8(places, _mm_set1_epi8(static_cast<char>(count)));
    _mm_storeu_si128(static_cast<__m128i*>(to), _mm_slli_si128(kept, sizeof count) |
                                                    _mm_cvtsi32_si128(static_cast<int>(count)));
  }

 private:
  static uint32_t mask(__m128i lanes) { return static_cast<uint32_t>(_mm_movemask_epi8(lanes)); }

  __m128i bytes_;
};

constexpr bool is_space(char byte) {
  return byte <= ' ' && (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t');
}

[[gnu::always_inline]] inline const char* skip_space(const char* next, const char* end) {
  while (is_space(*next) && next < end) ++next;
  return next;
}

inline ByteView trim_end(ByteView text) {
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

/// A record's value without a byte order mark or surrounding space.
inline ByteView trim(ByteView text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  return trim_end(text);
}

/// The first byte at or after `next` that `Stops` marks, or a place not before `end`. Where the
/// loop ends is hard to predict, so a long search takes long steps.
template <uint32_t (Block::*Stops)() const>
[[gnu::always_inline]] inline const char* search(const char* next, const char* end) {
  const auto stops_in_two = [](const char* from) -> uint64_t {
    return (Block(from).*Stops)() | (Block(from + Block::size).*Stops)() << Block::size;
  };
  constexpr int step = 2 * Block::size;
  if (const uint64_t found = stops_in_two(next)) return next + std::countr_zero(found);
  for (next += step; next < end; next += 2 * step) {
    if (const uint64_t found = stops_in_two(next) | stops_in_two(next + step) << step) {
      return next + std::countr_zero(found);
    }
  }
  return end;
}

[[gnu::always_inline]] inline const char* skip_plain_text(const char* next, const char* end) {
  return search<&Block::not_plain_text>(next, end);
}

template <char... Wanted>
[[gnu::always_inline]] inline const char* find(const char* next, const char* end) {
  return search<&Block::any_of<Wanted...>>(next, end);
}

/// `next` is inside a string. Returns the place after its closing quote.
[[gnu::always_inline]] inline const char* skip_rest_of_string(const char* next, const char* end) {
  for (next = find<'"', '\\'>(next, end); *next != '"';) next = find<'"', '\\'>(next + 2, end);
  return next + 1;
}

const char* skip_container(const char* next, const char* end);

/// Skips a value inside an object or an array, and perhaps space after it.
[[gnu::always_inline]] inline const char* skip_value(const char* next, const char* end) {
  if (*next == '"') return skip_rest_of_string(next + 1, end);
  if (*next == '{' || *next == '[') return skip_container(next, end);
  return find<',', '}', ']'>(next, end);
}

/// A string's text, and the place after its closing quote, which is null if it is malformed.
struct String {
  ByteView text;
  const char* after = nullptr;
};

namespace detail {
String read_unusual_string(const char* first, const char* end, std::string& scratch);
}

/// Reads and checks the string whose opening quote is at `next`. If it has escapes, its text is
/// put in `scratch`. Either way, a block after the text is readable.
[[gnu::always_inline]] inline String read_string(const char* next, const char* end,
                                                 std::string& scratch) {
  const char* const first = next + 1;
  const char* const stop = skip_plain_text(first, end);
  if (stop < end && *stop == '"') [[likely]] {
    return {ByteView(first, stop), stop + 1};
  }
  return detail::read_unusual_string(first, end, scratch);
}

}  // namespace weir::schema::json
