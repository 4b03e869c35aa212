#pragma once

#include "protobuf/model.hpp"

namespace weir::protobuf {

/// Why `reader` may not follow `writer`, by the rules of Confluent's registry. Each reason ends
/// with the name that Confluent has for it.
[[nodiscard]] std::vector<std::string> find_objections(const File& reader, const File& writer);

}  // namespace weir::protobuf
