#pragma once

#include <optional>

#include "base/limits.hpp"
#include "base/result.hpp"
#include "record/batch.hpp"

namespace weir::record {

/// A record with this header must get the offset that its value spells in decimal.
constexpr ByteView expected_offset_header = "weir-expected-offset";

/// What a valid batch's records turned out to hold.
struct Findings {
  /// The header may misstate these.
  TimestampRange timestamps;
  bool has_keyless_record = false;
  /// The offset that the first record must get, if any record names its own.
  std::optional<Offset> expected_offset;
};

/// Checks that `bytes` is exactly one batch that every client can read back: sizes, checksum,
/// codec, and the framing and offset of each record. Thread-safe.
[[nodiscard]] Result<Findings> validate(ByteView bytes, const Limits& limits);

}  // namespace weir::record
