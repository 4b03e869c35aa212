#pragma once

#include "base/limits.hpp"
#include "base/result.hpp"
#include "record/batch.hpp"

namespace weir::record {

/// Checks that `bytes` is exactly one batch that every client can read back: sizes, checksum,
/// codec, and the framing and offset of each record. Returns the range of the records' own
/// timestamps, which the header may misstate. Thread-safe.
[[nodiscard]] Result<TimestampRange> validate(ByteView bytes, const Limits& limits);

}  // namespace weir::record
