#include "rewriter/sieve.hpp"

#include "record/repack.hpp"

namespace weir::rewriter {
namespace {

/// Of a batch with no records: only a search for every timestamp wants it.
constexpr record::TimestampRange no_timestamps{Timestamp::max(), Timestamp::min()};

}  // namespace

Result<std::optional<Editor::Edited>> Sieve::sift(const Extent& extent, const record::Batch& batch,
                                                  const Keeps& keeps, bool must_stay) {
  Editor::Edited edited{extent};
  record::TimestampRange& timestamps = edited.extent.timestamps = no_timestamps;
  kept_.clear();
  kept_count_ = 0;
  const auto sort_out = [&](const record::Record& record, ByteView encoded) {
    if (!keeps(record)) {
      removed_ = {removed_ ? removed_->first : record.offset, record.offset + 1};
      return;
    }
    kept_.append(encoded);
    ++kept_count_;
    timestamps = shard::spanning(timestamps, {record.timestamp, record.timestamp});
  };
  if (keeps) WEIR_TRY(for_each(batch, sort_out));
  if (kept_count_ == 0 && !must_stay) return std::nullopt;
  if (kept_count_ == batch.record_count()) return edited;
  WEIR_LET(repacked, record::repack(batch, kept_, kept_count_, batch.codec()));
  edited.bytes = std::move(repacked);
  return edited;
}

}  // namespace weir::rewriter
