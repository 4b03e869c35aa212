#pragma once

#include <cstddef>
#include <cstdint>

namespace weir {

constexpr size_t max_varint_bytes = 10;

constexpr uint64_t zigzag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
}

constexpr int64_t unzigzag(uint64_t value) {
  return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1)));
}

/// Writes LEB128 at `to`, which has room for `max_varint_bytes`, and returns the end.
inline char* put_varint(char* to, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *to++ = static_cast<char>(value | 0x80);
  *to++ = static_cast<char>(value);
  return to;
}

/// Reads LEB128 and advances `from`. False if the number is cut short by `end` or is too long.
template <size_t max_bytes = max_varint_bytes>
[[nodiscard, gnu::always_inline]] inline bool get_varint(const char*& from, const char* end,
                                                         uint64_t& value) {
  if (from == end) [[unlikely]]
    return false;
  auto byte = static_cast<uint8_t>(*from++);
  value = byte & 0x7f;
  for (unsigned shift = 7; byte >= 0x80; shift += 7) {
    if (from == end || shift == 7 * max_bytes) [[unlikely]]
      return false;
    byte = static_cast<uint8_t>(*from++);
    value |= static_cast<uint64_t>(byte & 0x7f) << shift;
  }
  return true;
}

}  // namespace weir
