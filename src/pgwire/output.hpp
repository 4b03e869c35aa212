#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string_view>

#include "base/bytes.hpp"

namespace weir::pgwire {

/// Messages that wait to be sent.
class Output {
 public:
  /// Room for `bytes` at the end. `commit` keeps what was written there.
  [[nodiscard]] char* reserve(size_t bytes) {
    if (bytes > capacity_ - size_) grow(size_ + bytes);
    return data_.get() + size_;
  }
  void commit(const char* end) { size_ = end - data_.get(); }

  template <std::integral Integer>
  void put(Integer value) {
    store_big_endian(reserve(sizeof value), value);
    size_ += sizeof value;
  }
  void put_bytes(ByteView bytes) { commit(std::ranges::copy(bytes, reserve(bytes.size())).out); }
  /// A zero byte ends the string, so the text is cut at one.
  void put_string(std::string_view text) {
    put_bytes(text.substr(0, text.find('\0')));
    put('\0');
  }

  /// Writes a message whose body is what `write_body` puts.
  void message(char type, auto write_body) {
    put(type);
    const size_t start = size_;
    put<int32_t>(0);
    write_body();
    store_big_endian(data_.get() + start, static_cast<int32_t>(size_ - start));
  }
  void message(char type) {
    message(type, [] {});
  }

  [[nodiscard]] ByteView view() const { return {data_.get(), size_}; }
  /// Also gives back the memory of an unusually large message.
  void clear() {
    size_ = 0;
    if (capacity_ > 1 * mib) *this = {};
  }

 private:
  [[gnu::noinline]] void grow(size_t least) {
    capacity_ = std::max({least, 2 * capacity_, 4 * kib});
    auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
    std::ranges::copy(view(), larger.get());
    data_ = std::move(larger);
  }

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace weir::pgwire
