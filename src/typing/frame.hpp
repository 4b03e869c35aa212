#pragma once

#include <optional>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace weir::typing {

enum class Part { key, value };

/// A zero byte, and the schema's id in four.
constexpr size_t frame_bytes = 5;

/// The header in which a serializer may put the frame instead.
constexpr ByteView id_header_of(Part part) {
  return part == Part::key ? "__key_schema_id" : "__value_schema_id";
}

/// A key or value, parted from the name of the schema that wrote it.
struct Frame {
  /// It has one of these, or else names no schema.
  std::optional<int32_t> id;
  ByteView guid;
  ByteView payload;
};

/// The payload points into `spliced`, and is padded, if the header held the start of it. Fails as
/// `unfit_record` if there is a header and it is no frame.
[[nodiscard]] Result<Frame> read_frame(ByteView bytes, std::optional<ByteView> id_header,
                                       Bytes& spliced);

}  // namespace weir::typing
