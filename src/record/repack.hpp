#pragma once

#include <optional>

#include "base/result.hpp"
#include "record/batch.hpp"

namespace weir::record {

/// `level` is on the codec's own scale. Thread-safe.
void append_compressed(Bytes& to, ByteView plain, Codec codec, std::optional<int> level);

/// A batch with the header of `original`, and so its offsets, timestamps and producer, that holds
/// `records` instead: `record_count` of them, perhaps none, as a `Cursor` reads them. `level` is on
/// the codec's own scale. Thread-safe.
[[nodiscard]] Result<Bytes> repack(const Batch& original, ByteView records, int32_t record_count,
                                   Codec codec, std::optional<int> level = {});

}  // namespace weir::record
