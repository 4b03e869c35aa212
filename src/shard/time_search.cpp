#include "shard/time_search.hpp"

#include "record/compression.hpp"
#include "record/cursor.hpp"

namespace weir::shard {
namespace {

/// Calls `visit(TimedOffset)` for each of the batch's records that has not been trimmed.
template <typename Visit>
Status for_each_record(const Sources& sources, const Extent& extent, Offset start, Visit visit) {
  WEIR_LET(bytes, sources.load(extent));
  const record::Batch batch(bytes);
  record::Decompressor decompressor;
  WEIR_LET(records, decompressor.records_of(batch));
  record::Cursor cursor(batch, records);
  for (record::Record record; cursor.next(record);) {
    if (record.offset >= start) visit({record.offset, record.timestamp, batch.leader_epoch()});
  }
  return {};
}

}  // namespace

Result<std::optional<TimedOffset>> first_at_or_after(const Sources& sources, const Located& located,
                                                     Timestamp least) {
  Filter filter = located.filter;
  filter.selection.timestamps.least = least;
  std::optional<TimedOffset> found;
  WEIR_TRY(
      sources.for_each_batch(located.extents, filter, [&](const Extent& extent) -> Result<bool> {
        WEIR_TRY(
            for_each_record(sources, extent, located.held.first, [&](const TimedOffset& record) {
              if (!found && record.timestamp >= least) found = record;
            }));
        return !found;
      }));
  return found;
}

Result<std::optional<TimedOffset>> first_greatest(const Sources& sources, const Located& located) {
  Timestamp greatest = Timestamp::min();
  Status status;
  WEIR_TRY(sources.walk(located.extents, located.filter, [&](const Extent& extent) {
    if (located.filter.covers(extent)) {
      greatest = std::max(greatest, extent.timestamps.greatest);
    } else if (extent.is_page()) {
      return Step::descend;
    } else {
      status = for_each_record(sources, extent, located.held.first, [&](const TimedOffset& record) {
        greatest = std::max(greatest, record.timestamp);
      });
    }
    return status ? Step::next : Step::stop;
  }));
  WEIR_TRY(status);
  return first_at_or_after(sources, located, greatest);
}

}  // namespace weir::shard
