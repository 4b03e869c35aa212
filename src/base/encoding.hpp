#pragma once

#include <concepts>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/ids.hpp"
#include "base/varint.hpp"

/// The encoding of Weir's own stored structures: integers are varints (zigzag if signed), and
/// strings and lists follow their length. A struct joins in by listing its members once:
///
///   void fields(this auto& self, auto& visit) { visit(self.name, self.count); }
namespace weir {

class Encoder {
 public:
  template <typename... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

  [[nodiscard]] size_t size() const { return bytes_.size(); }
  [[nodiscard]] ByteView view() const { return bytes_; }
  /// Keeps the buffer, so that a hot path can encode without allocating.
  void clear() { bytes_.clear(); }
  [[nodiscard]] Bytes take() { return std::exchange(bytes_, {}); }

 private:
  template <std::integral Integer>
  void put(Integer value) {
    char buffer[max_varint_bytes];
    const uint64_t raw = std::is_signed_v<Integer> ? zigzag(value) : static_cast<uint64_t>(value);
    bytes_.append(buffer, put_varint(buffer, raw) - buffer);
  }
  template <typename Enum>
    requires std::is_enum_v<Enum>
  void put(Enum value) {
    put(std::to_underlying(value));
  }
  template <typename Tag, typename Integer>
  void put(Quantity<Tag, Integer> quantity) {
    put(quantity.value);
  }
  void put(ByteView bytes) {
    put(bytes.size());
    bytes_.append(bytes);
  }
  template <typename Element>
  void put(const std::vector<Element>& list) {
    put(list.size());
    for (const Element& element : list) put(element);
  }
  template <typename Struct>
    requires requires(const Struct& value, Encoder& encoder) { value.fields(encoder); }
  void put(const Struct& value) {
    value.fields(*this);
  }

  Bytes bytes_;
};

/// Reads what `Encoder` wrote. After a malformed value it yields zeros and `ok()` is false.
class Decoder {
 public:
  explicit Decoder(ByteView bytes) : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] bool at_end() const { return next_ == end_; }
  [[nodiscard]] ByteView rest() const { return {next_, end_}; }

 private:
  void reject() {
    ok_ = false;
    next_ = end_;
  }
  /// Every element takes a byte or more, so a false length cannot cause a large allocation.
  size_t get_length() {
    size_t length = 0;
    get(length);
    if (length <= static_cast<size_t>(end_ - next_)) return length;
    reject();
    return 0;
  }
  template <std::integral Integer>
  void get(Integer& value) {
    uint64_t raw = 0;
    if (!get_varint(next_, end_, raw)) {
      reject();
      raw = 0;
    }
    value = static_cast<Integer>(std::is_signed_v<Integer> ? unzigzag(raw) : raw);
  }
  template <typename Enum>
    requires std::is_enum_v<Enum>
  void get(Enum& value) {
    std::underlying_type_t<Enum> raw;
    get(raw);
    value = static_cast<Enum>(raw);
  }
  template <typename Tag, typename Integer>
  void get(Quantity<Tag, Integer>& quantity) {
    get(quantity.value);
  }
  void get(ByteView& bytes) {
    const size_t length = get_length();
    bytes = ByteView(next_, length);
    next_ += length;
  }
  void get(Bytes& bytes) {
    ByteView view;
    get(view);
    bytes = view;
  }
  template <typename Element>
  void get(std::vector<Element>& list) {
    list.resize(get_length());
    for (Element& element : list) get(element);
  }
  template <typename Struct>
    requires requires(Struct& value, Decoder& decoder) { value.fields(decoder); }
  void get(Struct& value) {
    value.fields(*this);
  }

  const char* next_;
  const char* end_;
  bool ok_ = true;
};

template <typename... Values>
[[nodiscard]] Bytes encode(const Values&... values) {
  Encoder encoder;
  encoder(values...);
  return encoder.take();
}

/// False unless `bytes` holds exactly these values.
template <typename... Values>
[[nodiscard]] bool decode(ByteView bytes, Values&... values) {
  Decoder decoder(bytes);
  decoder(values...);
  return decoder.ok() && decoder.at_end();
}

}  // namespace weir
