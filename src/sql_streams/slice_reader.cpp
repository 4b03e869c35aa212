#include "sql_streams/slice_reader.hpp"

namespace weir::sql_streams {
namespace {

/// Large enough to hide the cost of a read, and small enough to share out evenly among threads.
constexpr size_t slice_bytes = 2 * mib;

}  // namespace

Result<std::vector<streams::OffsetRange>> Source::held() const {
  std::vector<streams::PartitionRef> partitions;
  partitions.reserve(static_cast<size_t>(stream->partition_count()));
  for (int32_t index = 0; index < stream->partition_count(); ++index) {
    partitions.push_back({stream.get(), PartitionId(index)});
  }
  auto answers = streams->runtime().await<std::vector<Result<streams::Holding>>>(
      [&](auto done) { streams->offsets(caller, partitions, std::move(done)); });
  std::vector<streams::OffsetRange> ranges;
  for (auto& answer : answers) {
    WEIR_TRY(answer);
    ranges.push_back(*answer);
  }
  return ranges;
}

Result<std::vector<streams::Slice>> Source::slices(const streams::Selection& wanted) const {
  return streams->runtime().await<Result<std::vector<streams::Slice>>>([&](auto done) {
    streams->slice(caller, *stream, cut, wanted, slice_bytes, std::move(done));
  });
}

Result<streams::Cut> take_cut(streams::Streams& streams) {
  return streams.runtime().await<Result<streams::Cut>>(
      [&](auto done) { streams.cut(std::move(done)); });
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
  if (source_.cancelled()) return fail(ErrorCode::unavailable, "the read was cancelled");
  if (next_batch_ == fetched_.batches.size()) WEIR_TRY(read_more());
  if (fetched_.batches.empty()) return false;
  const record::Batch batch(fetched_.batches[next_batch_++].bytes);
  unread_ = batch.end_offset();
  WEIR_LET(records, decompressor_.records_of(batch));
  cursor_.emplace(batch, records);
  return true;
}

Status SliceReader::read_more() {
  // The last read is let go first, because the next may have to wait for memory.
  fetched_ = {};
  next_batch_ = 0;
  decompressor_.trim();
  if (unread_ >= selection_.offsets.end) return {};
  const std::vector<streams::Read> reads{
      {.from = {source_.stream.get(), partition_},
       .selection = {{unread_, selection_.offsets.end}, selection_.timestamps},
       .max_bytes = 2 * slice_bytes}};
  streams::Streams& streams = *source_.streams;
  auto answers = streams.runtime().await<std::vector<Result<streams::Fetched>>>([&](auto done) {
    streams.read(source_.caller, reads, {.cut = source_.cut}, std::move(done));
  });
  WEIR_TRY(answers.front());
  fetched_ = std::move(*answers.front());
  return {};
}

}  // namespace weir::sql_streams
