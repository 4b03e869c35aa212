#pragma once

#include <absl/strings/str_cat.h>

#include "base/bytes.hpp"
#include "base/varint.hpp"
#include "schema/binary.hpp"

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
  const auto [bits, after] = schema::read_varint(next);
  value = unzigzag(bits);
  return after;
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
