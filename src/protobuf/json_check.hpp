#pragma once

#include "protobuf/wire.hpp"

namespace weir::protobuf {

/// With `numbers_are_doubles`, an integer that a double would round is a problem too.
[[nodiscard]] Problem check_json(ByteView text, size_t max_nesting, bool numbers_are_doubles);

}  // namespace weir::protobuf
