#pragma once

#include <emmintrin.h>

#include "base/bytes.hpp"
#include "record/compression.hpp"
#include "schema/json_parser.hpp"

/// What the binary formats read alike. `record::read_padding_bytes` after a payload must be
/// readable.
namespace weir::schema {

template <typename T>
[[gnu::always_inline]] inline T load(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

struct Varint {
  uint64_t value;
  /// Null, with a value of 0, if the number has more than 64 bits.
  const char* after;
};

/// May run past the payload's end, which the caller checks. Up to eight bytes take no branch, since
/// the lengths of ids and amounts cannot be predicted.
[[gnu::always_inline]] inline Varint read_varint(const char* next) {
  const auto word = load<uint64_t>(next);
  const uint64_t stops = ~word & 0x8080808080808080;
  uint64_t bits = word & (stops ^ (stops - 1));
  bits = (bits & 0x007f007f007f007f) | (bits & 0x7f007f007f007f00) >> 1;
  bits = (bits & 0x00003fff00003fff) | (bits & 0x3fff00003fff0000) >> 2;
  bits = (bits & 0x000000000fffffff) | (bits & 0x0fffffff00000000) >> 4;
  if (stops != 0) [[likely]] {
    return {bits, next + (static_cast<unsigned>(__builtin_ctzll(stops)) >> 3) + 1};
  }
  const uint64_t ninth = static_cast<uint8_t>(next[8]);
  const uint64_t tenth = ninth < 0x80 ? 0 : static_cast<uint8_t>(next[9]);
  if (tenth > 1) return {0, nullptr};
  return {bits | (ninth & 0x7f) << 56 | tenth << 63, next + 9 + (ninth >> 7)};
}

/// `text` is part of a payload.
[[gnu::always_inline]] inline bool is_padded_utf8(ByteView text) {
  const auto high_bits = [&](size_t offset) -> uint64_t {
    const auto* const block = reinterpret_cast<const __m128i*>(text.data() + offset);
    return static_cast<uint32_t>(_mm_movemask_epi8(_mm_loadu_si128(block)));
  };
  if (text.size() >= record::read_padding_bytes) return is_utf8(text);
  // All four blocks, because a branch on the length would be mispredicted.
  const uint64_t high =
      high_bits(0) | high_bits(16) << 16 | high_bits(32) << 32 | high_bits(48) << 48;
  return (high & ((uint64_t{1} << text.size()) - 1)) == 0 || is_utf8(text);
}

}  // namespace weir::schema
