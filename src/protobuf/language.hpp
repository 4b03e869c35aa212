#pragma once

#include "schema/definition.hpp"

namespace weir::protobuf {

extern const schema::Language language;

}  // namespace weir::protobuf
