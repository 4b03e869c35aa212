#pragma once

#include "dialect/text_encoders.hpp"

namespace weir::pgwire {

using sql::encode;
using sql::max_scalar_bytes;
using sql::text_encoder;
using sql::ValueEncoder;

/// What PostgreSQL's send functions write, for a type that is not an array.
[[nodiscard]] ValueEncoder binary_encoder(sql::Type type);

}  // namespace weir::pgwire
