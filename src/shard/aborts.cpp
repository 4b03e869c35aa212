#include "shard/aborts.hpp"

#include <algorithm>

#include "record/outbox_producer.hpp"

namespace weir::shard {

Result<Aborts> Aborts::find(const Sources& sources, std::span<const Extent> extents,
                            OffsetRange offsets, Offset end) {
  Aborts aborts;
  WEIR_TRY(sources.for_each_batch(
      extents, aborts_of(offsets, end), [&](const Extent& extent) -> Result<bool> {
        WEIR_LET(marker, sources.load(extent));
        aborts.spans_.push_back(
            {record::Batch(marker).producer_id(), extent.aborted_from, extent.offsets.first});
        return true;
      }));
  std::ranges::sort(aborts.spans_);
  return aborts;
}

void Aborts::add_undecided(const Cut& cut, const PartitionKey& key) {
  const std::span<const OpenTransaction> undecided = undecided_in(cut, key);
  if (undecided.empty()) return;
  // One that has been aborted since is listed twice, and each span covers all of its batches.
  for (const OpenTransaction& open : undecided)
    spans_.push_back({open.producer, open.first_offset, Offset::max()});
  std::ranges::sort(spans_);
}

bool Aborts::holds(const record::Batch& batch) const {
  // A cut lists the outbox as undecided where a full disk has stopped it within a commit.
  if (!batch.is_transactional() && batch.producer_id() != record::outbox_producer) return false;
  const auto after = std::ranges::upper_bound(
      spans_, Span{batch.producer_id(), batch.base_offset(), Offset::max()});
  return after != spans_.begin() && after[-1].producer == batch.producer_id() &&
         batch.base_offset() < after[-1].end;
}

std::vector<OffsetRange> Aborts::cover() const {
  std::vector<Span> in_order = spans_;
  std::ranges::sort(in_order, {}, &Span::first);
  std::vector<OffsetRange> ranges;
  for (const Span& span : in_order) {
    if (ranges.empty() || ranges.back().end < span.first) ranges.push_back({span.first, span.end});
    ranges.back().end = std::max(ranges.back().end, span.end);
  }
  return ranges;
}

std::vector<AbortedTransaction> Aborts::list() const {
  std::vector<AbortedTransaction> listed;
  listed.reserve(spans_.size());
  for (const Span& span : spans_) listed.push_back({span.producer, span.first});
  std::ranges::sort(listed, {}, &AbortedTransaction::first_offset);
  return listed;
}

std::span<const OpenTransaction> undecided_in(const Cut& cut, const PartitionKey& key) {
  if (!cut.undecided) return {};
  return std::ranges::equal_range(*cut.undecided, key, {}, &OpenTransaction::key);
}

}  // namespace weir::shard
