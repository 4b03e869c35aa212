#pragma once

#include <string_view>

#include "base/encoding.hpp"
#include "base/result.hpp"

/// The frame of a small stored file that is written and read whole: a four-letter kind, a version,
/// the encoded body, and a checksum of all three.
namespace weir {

struct DocumentKind {
  std::string_view magic;
  /// Is written. Earlier ones are read too.
  uint8_t version;
};

[[nodiscard]] Bytes frame_document(const DocumentKind& kind, ByteView body);

/// The body within `stored`. `name` is for error messages.
[[nodiscard]] Result<ByteView> unframe_document(const DocumentKind& kind, ByteView stored,
                                                std::string_view name);

/// The error for stored bytes that cannot be trusted, with the advice that goes with it.
[[nodiscard]] std::unexpected<Error> damaged(std::string_view name, std::string_view how);

template <typename Body>
[[nodiscard]] Result<Body> parse_document(const DocumentKind& kind, ByteView stored,
                                          std::string_view name) {
  WEIR_LET(encoded, unframe_document(kind, stored, name));
  Body body;
  if (!decode(encoded, body)) return damaged(name, "its contents do not parse");
  return body;
}

}  // namespace weir
