#pragma once

#include "schema/definition.hpp"

namespace weir::avro {

extern const schema::Language language;

}  // namespace weir::avro
