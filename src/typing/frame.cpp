#include "typing/frame.hpp"

#include "record/compression.hpp"

namespace weir::typing {

Result<Frame> read_frame(ByteView bytes, std::optional<ByteView> id_header, Bytes& spliced) {
  constexpr size_t guid_bytes = 16;
  Frame frame{.payload = id_header.value_or(bytes)};
  ByteView& rest = frame.payload;
  if (rest.size() >= frame_bytes && rest[0] == 0) {
    frame.id = load_big_endian<int32_t>(rest.data() + 1);
    rest.remove_prefix(frame_bytes);
  } else if (id_header && rest.size() > guid_bytes && rest[0] == 1) {
    frame.guid = rest.substr(1, guid_bytes);
    rest.remove_prefix(1 + guid_bytes);
  } else if (id_header) {
    return fail(ErrorCode::unfit_record,
                "the header of the schema's id holds neither an id nor a GUID");
  }
  if (!id_header) return frame;
  if (!rest.empty()) {
    // Protobuf's message indexes go with the id.
    const size_t size = spliced.assign(rest).append(bytes).size();
    bytes = ByteView(spliced.append(record::read_padding_bytes, '\0')).substr(0, size);
  }
  rest = bytes;
  return frame;
}

}  // namespace weir::typing
