#pragma once

#include "avro/parser.hpp"

namespace weir::avro {

/// The schema as JSON, with its members in the order that Apache Avro's Java library gives them.
/// Types in `known` appear by name alone.
[[nodiscard]] std::string to_text(const Type& type, const Names& known, bool is_normalized = false);

}  // namespace weir::avro
