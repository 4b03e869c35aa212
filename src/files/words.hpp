#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

/// Looks at text eight bytes at a time. In a mask, only the lowest byte that is marked counts.
namespace weir::files::words {

constexpr uint64_t ones = 0x0101'0101'0101'0101;

[[nodiscard]] inline uint64_t load(const char* from) {
  uint64_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return word;
}

/// As `memcpy`, but without a call for the few bytes that most cells have. Returns the copy's end.
[[gnu::always_inline]] inline char* put(char* out, std::string_view text) {
  const size_t size = text.size();
  const auto copy_both_ends = [&](size_t part) {
    std::memcpy(out, text.data(), part);
    std::memcpy(out + size - part, text.data() + size - part, part);
  };
  if (size > 16) {
    std::memcpy(out, text.data(), size);
  } else if (size >= 8) {
    copy_both_ends(8);
  } else if (size >= 4) {
    copy_both_ends(4);
  } else if (size > 0) {
    copy_both_ends(1);
    out[size / 2] = text[size / 2];
  }
  return out + size;
}

/// `bound` is at most 128.
[[nodiscard]] constexpr uint64_t below(uint64_t word, uint8_t bound) {
  return (word - ones * bound) & ~word & (ones * 0x80);
}

[[nodiscard]] constexpr uint64_t equal(uint64_t word, char byte) {
  return below(word ^ (ones * static_cast<uint8_t>(byte)), 1);
}

[[nodiscard]] constexpr int first_marked(uint64_t mask) { return std::countr_zero(mask) / 8; }

}  // namespace weir::files::words
