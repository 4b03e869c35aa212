#pragma once

#include <utility>

#include "kafka_wire/types.hpp"

namespace weir::kafka_wire {

/// Decodes the fields of one message. After a malformed one it yields zeros and `ok()` is false.
class Reader {
 public:
  /// An element of one byte on the wire can be fifty in memory, so the message's size is no bound
  /// on what it costs. `max_elements` is, and covers all of its arrays together.
  Reader(ByteView bytes, int16_t version, bool flexible, size_t max_elements)
      : rest_(bytes), version_(version), flexible_(flexible), elements_left_(max_elements) {}

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] ByteView rest() const { return rest_; }
  [[nodiscard]] size_t elements_left() const { return elements_left_; }
  [[nodiscard]] bool version_within(int first, int last) const {
    return first <= version_ && version_ <= last;
  }

  template <std::integral Integer>
  void value(Integer& number) {
    const ByteView raw = take(sizeof number);
    number = raw.empty() ? 0 : load_big_endian<Integer>(raw.data());
  }
  void value(bool& flag) { flag = get<int8_t>() != 0; }
  void value(Code& code) { code = static_cast<Code>(get<int16_t>()); }
  void value(Uuid& uuid) { uuid = {get<uint64_t>(), get<uint64_t>()}; }
  void value(ByteView& text);
  void value(std::optional<ByteView>& text, bool nullable);
  void value(Records& records);
  void bytes(ByteView& data);

  template <typename Struct>
    requires requires(Struct& fields, Reader& reader) { fields.read(reader); }
  void value(Struct& fields) {
    fields.read(*this);
  }
  template <typename Struct>
    requires requires(Struct& fields, Reader& reader) { fields.read(reader); }
  void value(std::optional<Struct>& fields, bool nullable) {
    fields.reset();
    if (!nullable || get<int8_t>() >= 0) fields.emplace(Struct{}).read(*this);
  }
  template <typename Element>
  void value(std::vector<Element>& array) {
    elements(array, length<int32_t>(false).value_or(0));
  }
  template <typename Element>
  void value(std::optional<std::vector<Element>>& array, bool nullable) {
    array.reset();
    if (const auto count = length<int32_t>(nullable)) elements(array.emplace(), *count);
  }

  /// Calls `read(tag)` for each tagged field, and skips whatever of the field that leaves unread.
  template <typename Read>
  void tags(const Read& read) {
    if (!flexible_) return;
    for (uint64_t count = varint(); count > 0 && ok_; --count) {
      const uint64_t tag = varint();
      const ByteView field = take(varint());
      const ByteView after = std::exchange(rest_, field);
      read(tag);
      if (ok_) rest_ = after;
    }
  }

 private:
  void reject() {
    ok_ = false;
    rest_ = {};
  }
  ByteView take(size_t size) {
    if (size > rest_.size()) [[unlikely]] {
      reject();
      return {};
    }
    const ByteView taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }
  template <typename Integer>
  Integer get() {
    Integer number;
    value(number);
    return number;
  }
  uint64_t varint();
  /// Never more than the bytes that are left. `Fixed` is its type in versions that are not
  /// flexible.
  template <typename Fixed>
  std::optional<size_t> length(bool nullable);

  template <typename Element>
  void elements(std::vector<Element>& array, size_t count) {
    if (count > elements_left_) return reject();
    elements_left_ -= count;
    array = std::vector<Element>(count);
    for (Element& element : array) value(element);
  }

  ByteView rest_;
  int16_t version_;
  bool flexible_;
  bool ok_ = true;
  size_t elements_left_;
};

}  // namespace weir::kafka_wire
