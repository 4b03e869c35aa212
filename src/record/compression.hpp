#pragma once

#include <memory>

#include "base/result.hpp"
#include "record/batch.hpp"

namespace weir::record {

/// How far past the end of a stored or decompressed batch a parser may read, as SIMD parsers do.
constexpr size_t read_padding_bytes = 64;

/// Decompresses batches into a buffer that it reuses. Not thread-safe.
class Decompressor {
 public:
  Decompressor();
  ~Decompressor();
  Decompressor(Decompressor&&) noexcept;
  Decompressor& operator=(Decompressor&&) noexcept;

  /// The batch's records, for a `Cursor`: its own bytes if it has no codec, else bytes that stay
  /// valid until the next call. Stops as `batch_too_large` once they pass `max_bytes`.
  [[nodiscard]] Result<ByteView> records_of(const Batch& batch, size_t max_bytes = 2 * gib) {
    if (batch.codec() == Codec::none) return batch.payload();
    return decompress(batch, max_bytes);
  }

  /// Frees the buffer if one large batch has left it large.
  void trim();

 private:
  Result<ByteView> decompress(const Batch& batch, size_t max_bytes);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::record
