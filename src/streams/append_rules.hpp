#pragma once

#include <algorithm>
#include <vector>

#include "base/limits.hpp"
#include "base/memory.hpp"
#include "catalog/config.hpp"
#include "record/validation.hpp"

/// What a stream's config asks of the batches that are appended to it. Thread-safe.
namespace weir::streams {

/// The server's limits, with the stream's own size of a batch as far as memory has room for it.
[[nodiscard]] inline Limits limits_under(const catalog::StreamConfig& config, Limits limits,
                                         const MemoryBudget& memory) {
  if (config.max_batch_bytes) {
    limits.max_batch_bytes =
        std::min({*config.max_batch_bytes, memory.largest_wait_bytes(), 256 * mib});
  }
  return limits;
}

/// Fails unless the records of a valid batch have the keys and timestamps that `config` wants.
/// `now` matters only if the config `needs_clock`.
[[nodiscard]] Status check_records(const catalog::StreamConfig& config, const record::Batch& batch,
                                   const record::Findings& findings, Timestamp now);

[[nodiscard]] inline bool needs_clock(const catalog::StreamConfig& config) {
  return config.stamps_append_time || config.max_timestamp_before != catalog::Milliseconds::max() ||
         config.max_timestamp_after != catalog::Milliseconds::max();
}

/// The places in their batch of the first `most` records that `check_records` refuses. Empty if the
/// batch is not valid.
[[nodiscard]] std::vector<int32_t> refused_records(const catalog::StreamConfig& config,
                                                   ByteView batch, const Limits& limits,
                                                   Timestamp now, size_t most);

/// Whether the batch has to be stored otherwise than it came.
[[nodiscard]] inline bool needs_conversion(const catalog::StreamConfig& config,
                                           const record::Batch& batch) {
  return config.stamps_append_time || (config.codec && *config.codec != batch.codec());
}

/// A batch as it is to be stored, and the memory that it holds.
struct Conversion {
  Bytes bytes;
  Reservation memory;
};

/// A valid batch in the stream's codec, and with its kind of timestamp. Fails if that takes more
/// memory than is free, or more than `limits` let a batch have.
[[nodiscard]] Result<Conversion> convert(const catalog::StreamConfig& config,
                                         const record::Batch& batch, Timestamp now,
                                         const Limits& limits, MemoryBudget& memory);

}  // namespace weir::streams
