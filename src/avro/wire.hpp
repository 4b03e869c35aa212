#pragma once

#include <absl/strings/str_cat.h>

#include "base/bytes.hpp"
#include "base/varint.hpp"

/// The pieces of the binary encoding, and how to say that one is wrong.
namespace weir::avro {

inline void write_long(int64_t value, Bytes& to) {
  char bytes[max_varint_bytes];
  to.append(bytes, put_varint(bytes, zigzag(value)));
}

inline void write_sized(ByteView bytes, Bytes& to) {
  write_long(std::ssize(bytes), to);
  to += bytes;
}

/// Reads a number that starts within a payload or at its end, and so has padding after it. Returns
/// the place after the number, which is past the payload's end if it is cut short. Null if the
/// number passes 64 bits.
[[gnu::always_inline]] inline const char* read_long(const char* next, int64_t& value) {
  uint64_t word = 0;
  std::memcpy(&word, next, sizeof word);
  // A loop over bytes would be mispredicted whenever their count varies.
  const uint64_t stops = ~word & 0x8080'8080'8080'8080;
  word &= (stops ^ (stops - 1)) & 0x7F7F'7F7F'7F7F'7F7F;
  word = (word & 0x007F'007F'007F'007F) | (word & 0x7F00'7F00'7F00'7F00) >> 1;
  word = (word & 0x0000'3FFF'0000'3FFF) | (word & 0x3FFF'0000'3FFF'0000) >> 2;
  word = (word & 0x0FFF'FFFF) | (word >> 32) << 28;
  if (stops != 0) [[likely]] {
    value = unzigzag(word);
    return next + std::countr_zero(stops) / 8 + 1;
  }
  const uint64_t ninth = static_cast<uint8_t>(next[8]);
  const uint64_t tenth = ninth < 0x80 ? 0 : static_cast<uint8_t>(next[9]);
  value = unzigzag(word | (ninth & 0x7F) << 56 | tenth << 63);
  return tenth > 1 ? nullptr : next + 9 + (ninth >> 7);
}

/// The same, for a length, a count or an index, which usually takes one byte.
[[gnu::always_inline]] inline const char* read_small(const char* next, int64_t& value) {
  const auto first = static_cast<uint8_t>(*next);
  if ((first & 0x81) != 0) [[unlikely]] {
    return read_long(next, value);
  }
  value = first >> 1;
  return next + 1;
}

/// Why a value is wrong, and where. The path is built on the way out, so that success pays nothing.
class Fault {
 public:
  /// Returns false, as do the next two.
  [[gnu::cold]] bool set(ByteView reason) {
    reason_ = reason;
    path_.clear();
    return false;
  }
  [[gnu::cold]] bool in_field(ByteView name) { return prefix(absl::StrCat(".", name)); }
  [[gnu::cold]] bool in_item(size_t index) { return prefix(absl::StrCat("[", index, "]")); }

  [[nodiscard, gnu::cold]] std::string message() const {
    if (path_.empty()) return reason_;
    const ByteView path = ByteView(path_).substr(path_.front() == '.' ? 1 : 0);
    return absl::StrCat("field \"", path, "\": ", reason_);
  }

 private:
  bool prefix(const std::string& step) {
    path_.insert(0, step);
    return false;
  }

  std::string path_;
  std::string reason_;
};

}  // namespace weir::avro
