#pragma once

#include "record/compression.hpp"
#include "record/cursor.hpp"
#include "rewriter/rewrite.hpp"

namespace weir::rewriter {

/// Takes records out of batches. Not thread-safe.
class Sieve {
 public:
  /// Calls `visit(record, its encoding)` for each record of the batch.
  template <typename Visit>
  [[nodiscard]] Status for_each(const record::Batch& batch, Visit visit) {
    WEIR_LET(records, decompressor_.records_of(batch));
    record::Cursor cursor(batch, records);
    const char* begin = records.data();
    for (record::Record record; cursor.next(record);) {
      const char* const end = record.headers.data() + record.headers.size();
      visit(record, ByteView(std::exchange(begin, end), end));
    }
    return {};
  }

  using Keeps = std::function<bool(const record::Record&)>;
  /// The batch with the records that `keeps` wants, or none of them without it. Nothing if no
  /// record is left, unless it `must_stay`: consumers move on only by the batches that they get, so
  /// one has to take them to the end.
  [[nodiscard]] Result<std::optional<Editor::Edited>> sift(const Extent& extent,
                                                           const record::Batch& batch,
                                                           const Keeps& keeps, bool must_stay);

  /// Of the last batch.
  [[nodiscard]] int32_t kept_count() const { return kept_count_; }
  /// Spans all the records that `keeps` has turned down.
  [[nodiscard]] const std::optional<shard::OffsetRange>& removed() const { return removed_; }

 private:
  record::Decompressor decompressor_;
  Bytes kept_;
  int32_t kept_count_ = 0;
  std::optional<shard::OffsetRange> removed_;
};

}  // namespace weir::rewriter
