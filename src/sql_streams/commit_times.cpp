#include "sql_streams/commit_times.hpp"

#include <algorithm>

namespace weir::sql_streams {

Result<LogicalTime> CommitTimes::of(const Source& source, const streams::StoredBatch& stored) {
  const record::Batch batch(stored.bytes);
  if (!batch.is_transactional()) return stored.time;
  const std::scoped_lock lock(mutex_);
  if (!markers_) {
    WEIR_LET(markers, read_markers(source));
    markers_ = std::move(markers);
  }
  // A producer has one transaction at a time, so its next marker in any partition ends this one.
  const auto next =
      std::ranges::lower_bound(*markers_, std::pair(batch.producer_id(), stored.time));
  // A full disk holds a marker back.
  if (next == markers_->end() || next->first != batch.producer_id()) return source.cut.time;
  return next->second;
}

Result<CommitTimes::Markers> CommitTimes::read_markers(Source source) {
  // A transaction that was decided just before the source's cut may have its markers just after.
  WEIR_LET(cut, take_cut(*source.streams));
  source.cut = std::move(cut);
  source.ends.clear();
  WEIR_LET(slices, source.slices({}));
  Markers markers;
  for (const streams::Slice& slice : slices) {
    for (streams::OffsetRange unread = slice.offsets; unread.first < unread.end;) {
      WEIR_LET(fetched, source.read(slice.partition, {unread}, streams::Isolation::uncommitted));
      for (const streams::StoredBatch& stored : fetched.batches) {
        const record::Batch batch(stored.bytes);
        if (batch.is_control()) markers.emplace_back(batch.producer_id(), stored.time);
      }
      unread.first = fetched.next > unread.first ? fetched.next : unread.end;
    }
  }
  std::ranges::sort(markers);
  return markers;
}

}  // namespace weir::sql_streams
