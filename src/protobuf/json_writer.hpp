#pragma once

#include <optional>

#include "protobuf/datum.hpp"

namespace weir::protobuf {

/// Writes a message in Protobuf's JSON form, but with the schema's own field names, numbers that
/// are never quoted, and fields without presence even when they are zero. Not thread-safe.
class JsonWriter {
 public:
  /// `message` is one value of `written`, as `Normalizer` leaves it. Fields take their names from
  /// `read`, if it is a message too. The text lasts until the next call; without any, `fault` says
  /// why.
  [[nodiscard]] std::optional<ByteView> write(const Field& written, const Field* read,
                                              ByteView message, size_t max_nesting, Fault& fault);

 private:
  /// A field as its writer and its reader have it. They are the same if only the writer does.
  struct Pair {
    const Field& written;
    const Field& read;
  };

  bool write_value(Pair field, const Token& token, size_t depth);
  bool write_message(Pair field, ByteView rest, size_t depth);
  bool write_field(Pair field, const char*& next, const char* end, size_t depth);
  bool write_map(Pair field, const char*& next, const char* end, size_t depth);
  bool write_datum(Pair field, const Datum& datum);
  void write_string(ByteView text);
  void close(char bracket);

  Fault* fault_ = nullptr;
  size_t max_bytes_ = 0;
  std::string text_;
};

}  // namespace weir::protobuf
