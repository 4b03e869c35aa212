#pragma once

#include <utility>

#include "kafka_wire/types.hpp"

namespace weir::kafka_wire {

/// Encodes messages for a gathering write. Large record batches are not copied: they must stay
/// valid as long as the writer does, which `keep` can see to.
class Writer {
 public:
  /// Below this size, copying a batch costs less than another element in the write call.
  static constexpr size_t least_referenced_bytes = 2 * kib;

  Writer() = default;
  /// Starts in the caller's memory, which `owner` keeps alive, and moves out if that is too small.
  Writer(std::span<char> buffer, Pin owner)
      : buffer_(buffer.data()), capacity_(buffer.size()), owner_(std::move(owner)) {}
  Writer(Writer&& other) noexcept { swap(other); }
  Writer& operator=(Writer other) noexcept {
    swap(other);
    return *this;
  }
  ~Writer() = default;

  [[nodiscard]] size_t size() const { return used_ + referenced_bytes_; }
  /// The output is these pieces in order. Some may be empty.
  [[nodiscard]] size_t piece_count() const { return 2 * references_.size() + 1; }
  [[nodiscard]] ByteView piece(size_t index) const;
  /// A copy of the output in one piece.
  [[nodiscard]] Bytes flatten() const;

  /// Holds `pin` for the writer's lifetime.
  void keep(Pin pin) { pins_.push_back(std::move(pin)); }
  [[nodiscard]] bool has_references() const { return !references_.empty(); }

  /// Leaves room for a frame's length, which `end_frame` fills in.
  void begin_frame();
  void end_frame();

  void set_version(int16_t version, bool flexible) {
    version_ = version;
    flexible_ = flexible;
  }
  [[nodiscard]] bool version_within(int first, int last) const {
    return first <= version_ && version_ <= last;
  }

  template <std::integral Integer>
  void value(Integer number) {
    store_big_endian(room(sizeof number), number);
    used_ += sizeof number;
  }
  void value(bool flag) { value(static_cast<int8_t>(flag)); }
  void value(Code code) { value(std::to_underlying(code)); }
  void value(Uuid uuid) {
    value(uuid.high);
    value(uuid.low);
  }
  /// Text beyond the 32,767 bytes that the protocol allows is cut off.
  void value(ByteView text);
  /// Null is written as empty in versions that have no null.
  void value(const std::optional<ByteView>& text, bool nullable);
  void value(const Records& records);
  void bytes(ByteView data);

  template <typename Struct>
    requires requires(const Struct& fields, Writer& writer) { fields.write(writer); }
  void value(const Struct& fields) {
    fields.write(*this);
  }
  template <typename Struct>
    requires requires(const Struct& fields, Writer& writer) { fields.write(writer); }
  void value(const std::optional<Struct>& fields, bool nullable) {
    if (nullable) value(static_cast<int8_t>(fields ? 1 : -1));
    if (fields) return fields->write(*this);
    if (!nullable) Struct{}.write(*this);
  }
  template <typename Element>
  void value(const std::vector<Element>& array) {
    length<int32_t>(std::ssize(array));
    for (const Element& element : array) value(element);
  }
  template <typename Element>
  void value(const std::optional<std::vector<Element>>& array, bool nullable) {
    if (array) return value(*array);
    length<int32_t>(nullable ? -1 : 0);
  }

  void tag_count(int count) {
    if (flexible_) value(static_cast<int8_t>(count));
  }
  /// Writes the tagged field whose contents `write(Writer&)` gives.
  template <typename Write>
  void tag(uint64_t number, const Write& write) {
    Writer field;
    field.set_version(version_, flexible_);
    write(field);
    tagged(number, field);
  }

 private:
  /// Bytes that belong at `position` of the buffer.
  struct Reference {
    size_t position;
    ByteView bytes;
  };

  char* room(size_t size) {
    if (capacity_ - used_ < size) [[unlikely]]
      grow(size);
    return buffer_ + used_;
  }
  void grow(size_t size);
  void swap(Writer& other) noexcept;
  void copy(ByteView data);
  void copy_or_refer(ByteView data);
  void varint(uint64_t number);
  void tagged(uint64_t number, const Writer& field);
  template <typename Fixed>
  void length(int64_t size) {
    if (flexible_) return varint(size + 1);
    value(static_cast<Fixed>(size));
  }

  char* buffer_ = nullptr;
  size_t used_ = 0;
  size_t capacity_ = 0;
  Pin owner_;
  std::vector<Reference> references_;
  size_t referenced_bytes_ = 0;
  std::vector<Pin> pins_;
  /// Where the open frame's length lies in the buffer, and `size()` just after it.
  std::pair<size_t, size_t> frame_;
  int16_t version_ = 0;
  bool flexible_ = false;
};

}  // namespace weir::kafka_wire
