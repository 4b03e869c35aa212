#pragma once

#include "schema/schema.hpp"
#include "schema/summary.hpp"

namespace weir::schema {

/// Names and types the columns that `summary` describes. No column takes a `reserved` name.
std::shared_ptr<const Schema> make_json_schema(const Summary& summary, const Limits& limits,
                                               std::span<const ByteView> reserved);

}  // namespace weir::schema
