#pragma once

#include "protobuf/wire.hpp"

/// A payload starts with the place of its message in the file: a count and that many indexes, all
/// zigzag varints. A count of zero stands for the first message.
namespace weir::protobuf {

/// Takes the indexes off `payload`. Null if they name no message.
[[nodiscard]] const Message* take_message_index(const File& file, ByteView& payload);

/// `message` is one of `file.by_name`.
[[nodiscard]] Bytes message_index_of(const File& file, const Message& message);

/// The message of `reader` that reads what `writer` wrote as `written`, or null.
[[nodiscard]] const Message* matching_message(const File& reader, const File& writer,
                                              const Message& written);

}  // namespace weir::protobuf
