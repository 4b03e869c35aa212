#pragma once

#include "schema/definition.hpp"

namespace weir::json_schema {

extern const schema::Language language;

}  // namespace weir::json_schema
