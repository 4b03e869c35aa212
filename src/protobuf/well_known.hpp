#pragma once

#include <optional>

#include "protobuf/model.hpp"

namespace weir::protobuf {

/// The text of a file that any schema may import. Those under google/protobuf are in libprotobuf.
[[nodiscard]] std::optional<std::string> well_known_file(ByteView path);

/// What the message with this full name stands for.
[[nodiscard]] Meaning meaning_of(ByteView full_name, const Message& message);

}  // namespace weir::protobuf
