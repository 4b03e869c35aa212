#pragma once

#include <algorithm>

#include "state/ids.hpp"

namespace weir::state {

/// A key's first bytes, padded with zeros, as numbers that sort as they do.
struct KeyHead {
  uint64_t high = 0;
  uint64_t low = 0;

  friend bool operator==(const KeyHead&, const KeyHead&) = default;
  friend bool operator<(const KeyHead& left, const KeyHead& right) {
    return (__uint128_t{left.high} << 64 | left.low) < (__uint128_t{right.high} << 64 | right.low);
  }
};

[[nodiscard]] inline KeyHead head_of(ByteView key) {
  constexpr size_t word_bytes = sizeof(uint64_t);
  if (key.size() < word_bytes) {
    KeyHead head;
    for (size_t at = 0; at < key.size(); ++at)
      head.high |= uint64_t{static_cast<uint8_t>(key[at])} << (56 - 8 * at);
    return head;
  }
  // The second word is read where it ends, so it may overlap the first.
  const size_t low_bytes = std::min(key.size() - word_bytes, word_bytes);
  const auto low = load_big_endian<uint64_t>(key.data() + low_bytes);
  return {load_big_endian<uint64_t>(key.data()), low_bytes == 0 ? 0 : low << (64 - 8 * low_bytes)};
}

}  // namespace weir::state
