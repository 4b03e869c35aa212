#pragma once

#include <concepts>
#include <string_view>

#include "base/bytes.hpp"
#include "dialect/failure.hpp"

namespace weir::pgwire {

/// Reads the fields of a client's message. Past its end it yields zeros, and `finish` fails.
class Reader {
 public:
  explicit Reader(ByteView body) : rest_(body) {}

  ByteView bytes(size_t length) {
    is_valid_ &= length <= rest_.size();
    const ByteView taken = is_valid_ ? rest_.substr(0, length) : ByteView();
    rest_.remove_prefix(taken.size());
    return taken;
  }
  template <std::integral Integer>
  Integer integer() {
    const ByteView field = bytes(sizeof(Integer));
    return is_valid_ ? load_big_endian<Integer>(field.data()) : 0;
  }
  std::string_view string() {
    const std::string_view text = bytes(rest_.find('\0'));
    bytes(1);
    return text;
  }
  /// The length of a list whose elements take at least `element_bytes` each.
  size_t count(size_t element_bytes) {
    const size_t length = integer<uint16_t>();
    is_valid_ &= length * element_bytes <= rest_.size();
    return is_valid_ ? length : 0;
  }

  [[nodiscard]] bool is_complete() const { return is_valid_ && rest_.empty(); }
  [[nodiscard]] sql::Outcome<void> finish() const {
    if (is_complete()) return {};
    return sql::refuse(sql::Condition::protocol_violation, "invalid message format");
  }

 private:
  ByteView rest_;
  bool is_valid_ = true;
};

}  // namespace weir::pgwire
