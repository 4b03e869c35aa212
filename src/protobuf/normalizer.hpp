#pragma once

#include <optional>
#include <span>

#include "protobuf/wire.hpp"

namespace weir::protobuf {

/// Rewrites any valid encoding of a message as the one that serializers usually give, which is all
/// that the decoder reads: known fields only, in `Message::wire_order`, a singular field once, one
/// member of a oneof, and a length in place of a group's tags. Not thread-safe.
class Normalizer {
 public:
  /// The result is padded, and lasts until the next call. Without one, `fault` says why.
  [[nodiscard]] std::optional<ByteView> normalize(const Message& message, ByteView payload,
                                                  size_t max_nesting, Fault& fault);

 private:
  /// Small, since a payload can have one for every two bytes.
  struct Occurrence {
    /// In `wire_order`.
    uint32_t place;
    /// In the payload: what is inside a message, or the whole of any other field.
    uint32_t offset;
    uint32_t size;
  };

  [[nodiscard]] ByteView bytes_of(Occurrence occurrence) const {
    return {payload_ + occurrence.offset, occurrence.size};
  }
  bool find_fields(const Message& message, ByteView rest, size_t depth,
                   std::vector<Occurrence>& found);
  bool write_message(const Message& message, std::span<const Occurrence> parts, size_t depth);
  bool write_field(const Field& field, std::span<const Occurrence> occurrences, size_t depth);

  const char* payload_ = nullptr;
  Fault* fault_ = nullptr;
  Bytes normal_;
};

}  // namespace weir::protobuf
