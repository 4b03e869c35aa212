#include "sql_streams/slice_reader.hpp"

namespace weir::sql_streams {
namespace {

/// Large enough to hide the cost of a read, and small enough to share out evenly among threads.
constexpr size_t slice_bytes = 2 * mib;

}  // namespace

Result<std::vector<streams::Holding>> Source::held() const {
  std::vector<streams::PartitionRef> partitions;
  add_partitions_of(*stream, partitions);
  std::vector<streams::Holding> holdings;
  for (auto& answer : ask_holdings(*streams, caller, partitions)) {
    WEIR_TRY(answer);
    holdings.push_back(*answer);
  }
  return holdings;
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
    WEIR_TRY(read_more());
  }
  const record::Batch batch(fetched_.batches[next_batch_++].bytes);
  WEIR_LET(records, decompressor_.records_of(batch));
  cursor_.emplace(batch, records);
  return true;
}

Status SliceReader::read_more() {
  const std::vector<streams::Read> reads{
      {.from = {source_.stream.get(), partition_},
       .selection = {{unread_, selection_.offsets.end}, selection_.timestamps},
       .max_bytes = 2 * slice_bytes}};
  streams::Streams& streams = *source_.streams;
  auto answers = streams.runtime().await<std::vector<Result<streams::Fetched>>>([&](auto done) {
    streams.read(source_.caller, reads,
                 {.cut = source_.cut, .isolation = streams::Isolation::committed}, std::move(done));
  });
  WEIR_TRY(answers.front());
  fetched_ = std::move(*answers.front());
  unread_ = fetched_.next > unread_ ? fetched_.next : selection_.offsets.end;
  return {};
}

}  // namespace weir::sql_streams
