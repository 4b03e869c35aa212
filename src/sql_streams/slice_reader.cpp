#include "sql_streams/slice_reader.hpp"

#include <algorithm>

#include "ingest/staging.hpp"

namespace weir::sql_streams {
namespace {

/// A batch has fewer records than this.
constexpr int64_t positions_per_batch = int64_t{1} << 32;
/// Later than anything stored.
constexpr LogicalTime first_staged_time{uint64_t{1} << 63};

}  // namespace

Result<std::vector<streams::Holding>> Source::held() const {
  std::vector<streams::PartitionRef> partitions;
  add_partitions_of(*stream, partitions);
  std::vector<streams::Holding> holdings;
  for (auto& answer : ask_holdings(*streams, caller, partitions)) {
    WEIR_TRY(answer);
    const Offset end = end_of(PartitionId(static_cast<int32_t>(holdings.size())));
    answer->end = std::clamp(end, answer->first, answer->end);
    holdings.push_back(*answer);
  }
  return holdings;
}

Result<std::vector<streams::Slice>> Source::slices(const streams::Selection& wanted,
                                                   size_t slice_bytes) const {
  auto slices = streams->runtime().await<Result<std::vector<streams::Slice>>>([&](auto done) {
    streams->slice(caller, *stream, cut, wanted, slice_bytes, std::move(done));
  });
  if (!slices || ends.empty()) return slices;
  for (streams::Slice& slice : *slices) {
    slice.offsets.end = std::clamp(end_of(slice.partition), slice.offsets.first, slice.offsets.end);
  }
  return slices;
}

Offset Source::end_of(PartitionId partition) const {
  if (ends.empty()) return Offset::max();
  const auto index = static_cast<size_t>(partition.value);
  return index < ends.size() ? ends[index] : Offset(0);
}

std::vector<streams::Slice> Source::staged_slices() const {
  std::vector<streams::Slice> slices;
  if (staged.count == 0) return slices;
  for (const size_t index : staged.staging->batches_of(stream->id, staged.count)) {
    const ingest::Staging::Entry entry = staged.staging->entry(index);
    const Offset first = first_staged + static_cast<int64_t>(index) * positions_per_batch;
    slices.push_back({entry.partition, {first, first + positions_per_batch}, {}, entry.size_bytes});
  }
  return slices;
}

Result<streams::Fetched> Source::read(PartitionId partition, const streams::Selection& selection,
                                      streams::Isolation isolation) const {
  if (cancelled()) return fail(ErrorCode::unavailable, "the read was cancelled");
  const std::vector<streams::Read> reads{{.from = {stream.get(), partition},
                                          .selection = selection,
                                          .max_bytes = 2 * usual_slice_bytes}};
  auto answers = streams->runtime().await<std::vector<Result<streams::Fetched>>>([&](auto done) {
    streams->read(caller, reads, {.cut = cut, .isolation = isolation}, std::move(done));
  });
  return std::move(answers.front());
}

Result<streams::Cut> take_cut(streams::Streams& streams) {
  return streams.runtime().await<Result<streams::Cut>>(
      [&](auto done) { streams.cut(std::move(done)); });
}

void add_partitions_of(const streams::Stream& stream, std::vector<streams::PartitionRef>& to) {
  for (int32_t index = 0; index < stream.partition_count(); ++index) {
    to.push_back({&stream, PartitionId(index)});
  }
}

std::vector<Result<streams::Holding>> ask_holdings(
    streams::Streams& streams, const Caller& caller,
    const std::vector<streams::PartitionRef>& partitions) {
  return streams.runtime().await<std::vector<Result<streams::Holding>>>(
      [&](auto done) { streams.offsets(caller, partitions, std::move(done)); });
}

Pin watch_partitions(streams::Streams& streams, const Caller& caller,
                     const std::vector<streams::Awaited>& awaited, Job ready) {
  std::vector<streams::PartitionRef> one_on_each_shard;
  std::vector<ShardId> shards;
  for (const auto& [partition, offset] : awaited) {
    const ShardId shard = partition.stream->segment_of(partition.partition)->shard;
    if (std::ranges::contains(shards, shard)) continue;
    shards.push_back(shard);
    one_on_each_shard.push_back(partition);
  }
  Pin pin = streams.watch(caller, awaited, std::move(ready));
  // A shard answers in order, so it has then taken up the watch.
  std::ignore = ask_holdings(streams, caller, one_on_each_shard);
  return pin;
}

void SliceReader::open(PartitionId partition, const streams::Selection& selection) {
  partition_ = partition;
  selection_ = selection;
  unread_ = selection.offsets.first;
  cursor_.reset();
  fetched_ = {};
  next_batch_ = 0;
}

Result<bool> SliceReader::next_batch() {
  cursor_.reset();
  while (true) {
    if (source_.cancelled()) return fail(ErrorCode::unavailable, "the read was cancelled");
    if (next_batch_ < fetched_.batches.size()) break;
    // The last read is let go first, because the next may have to wait for memory.
    fetched_ = {};
    next_batch_ = 0;
    decompressor_.trim();
    if (unread_ >= selection_.offsets.end) return false;
    WEIR_TRY(unread_ < first_staged ? read_more() : read_staged());
  }
  const record::Batch batch(fetched_.batches[next_batch_++].bytes);
  WEIR_LET(records, decompressor_.records_of(batch));
  cursor_.emplace(batch, records);
  return true;
}

Status SliceReader::read_more() {
  WEIR_LET(fetched,
           source_.read(partition_, {{unread_, selection_.offsets.end}, selection_.timestamps},
                        streams::Isolation::committed));
  fetched_ = std::move(fetched);
  unread_ = fetched_.next > unread_ ? fetched_.next : selection_.offsets.end;
  return {};
}

Status SliceReader::read_staged() {
  const auto index = static_cast<size_t>((unread_ - first_staged) / positions_per_batch);
  WEIR_TRY(source_.staged.staging->read(index, staged_));
  const Offset first = first_staged + static_cast<int64_t>(index) * positions_per_batch;
  store_big_endian(staged_.data() + record::layout::base_offset, first.value);
  fetched_.batches = {{staged_, first_staged_time + index, source_.streams->runtime().wall_time()}};
  unread_ = selection_.offsets.end;
  return {};
}

}  // namespace weir::sql_streams
