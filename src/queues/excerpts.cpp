#include "queues/excerpts.hpp"

#include <algorithm>

#include "record/cursor.hpp"
#include "record/repack.hpp"

namespace weir::queues {

namespace {

constexpr size_t least_cut_bytes = 4 * kib;

Result<Bytes> excerpt(const record::Batch& batch, OffsetRange offsets) {
  const char* first = batch.payload().data();
  const char* end = first;
  int32_t count = 0;
  record::Cursor cursor(batch, batch.payload());
  for (record::Record record; cursor.next(record) && record.offset < offsets.end;) {
    end = record.headers.data() + record.headers.size();
    if (record.offset < offsets.first) {
      first = end;
    } else {
      ++count;
    }
  }
  if (count == 0) return fail(ErrorCode::not_found, "the offsets have been compacted away");
  return record::repack(batch, {first, end}, count, record::Codec::none);
}

}  // namespace

void cut_to_acquired(Delivery& delivery) {
  for (ByteView& bytes : delivery.batches) {
    const record::Batch batch(bytes);
    if (bytes.size() < least_cut_bytes || batch.codec() != record::Codec::none) continue;
    const auto first = std::ranges::partition_point(delivery.acquired, [&](const Acquired& range) {
      return range.offsets.end <= batch.base_offset();
    });
    const auto end = std::ranges::partition_point(delivery.acquired, [&](const Acquired& range) {
      return range.offsets.first < batch.end_offset();
    });
    const OffsetRange wanted{std::max(first->offsets.first, batch.base_offset()),
                             std::min(std::prev(end)->offsets.end, batch.end_offset())};
    if (2 * (wanted.end - wanted.first) > batch.record_count()) continue;
    if (Result<Bytes> cut = excerpt(batch, wanted)) {
      const auto kept = std::make_shared<const Bytes>(std::move(*cut));
      delivery.pins.push_back(kept);
      bytes = *kept;
    }
  }
}

}  // namespace weir::queues
