#include "api/pager.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "api/start_position.hpp"
#include "api/stream_lookup.hpp"

namespace weir::api {

Pager::Pager(streams::Streams& streams, const Caller& caller, streams::StreamHandle stream,
             std::optional<PartitionId> only)
    : streams_(streams), caller_(caller), stream_(std::move(stream)), only_(only) {}

Answer<void> Pager::begin() {
  if (only_) WEIR_TRY(check_partition(*stream_, *only_));
  // A transaction is acknowledged before its markers are durable, and a cut waits for them.
  WEIR_TRY(streams_.runtime().await<Result<streams::Cut>>(
      [&](auto done) { streams_.cut(std::move(done)); }));
  return refresh();
}

Answer<void> Pager::refresh() {
  streams::StreamHandle current = streams_.find(caller_, stream_->id);
  if (!current) return reject(404, "stream '{}' has been dropped", stream_->name);
  stream_ = std::move(current);
  const int32_t count = only_ ? 1 : stream_->partition_count();
  if (count > max_partitions) {
    return reject(400, "stream '{}' has over {} partitions; read one at a time with ?partition=",
                  stream_->name, max_partitions);
  }
  for (auto index = static_cast<int32_t>(lanes_.size()); index < count; ++index) {
    lanes_.push_back({only_.value_or(PartitionId(index))});
  }
  std::vector<streams::PartitionRef> partitions;
  partitions.reserve(lanes_.size());
  for (const Lane& lane : lanes_) partitions.push_back(where(lane));
  const auto held = streams_.runtime().await<std::vector<Result<streams::Holding>>>(
      [&](auto done) { streams_.offsets(caller_, partitions, std::move(done)); });
  for (size_t index = 0; index < lanes_.size(); ++index) {
    WEIR_LET(holding, held[index]);
    lanes_[index].first = holding.first;
    lanes_[index].end = std::max(holding.first, holding.stable);
  }
  return {};
}

Answer<void> Pager::start_at(std::string_view position) {
  WEIR_TRY(begin());
  for (Lane& lane : lanes_) {
    WEIR_LET(offset, locate(lane, position));
    lane.next = offset;
  }
  return {};
}

Answer<void> Pager::end_at(std::string_view position) {
  for (Lane& lane : lanes_) {
    WEIR_LET(offset, locate(lane, position));
    lane.end = offset;
  }
  return {};
}

/// A cursor is the stream's id, the one partition or -1, and the next offset of each.
void Pager::append_cursor(std::string& to) const {
  absl::StrAppend(&to, stream_->id.value, ".", only_ ? only_->value : -1);
  for (const Lane& lane : lanes_) absl::StrAppend(&to, ".", lane.next.value);
}

Answer<void> Pager::resume(std::string_view cursor) {
  const auto foreign = [&] {
    return reject(400, "the cursor is not one that reading stream '{}'{} gave", stream_->name,
                  only_ ? " in this partition" : "");
  };
  std::vector<int64_t> numbers;
  for (const std::string_view part : absl::StrSplit(cursor, '.')) {
    const bool is_partition = numbers.size() == 1;
    const auto number =
        parse_number(part, is_partition ? -1 : 0, is_partition ? INT32_MAX : INT64_MAX);
    if (!number) return foreign();
    numbers.push_back(*number);
  }
  if (numbers.size() < 3 || StreamId(numbers[0]) != stream_->id ||
      (only_ && only_->value != numbers[1])) {
    return foreign();
  }
  if (numbers[1] >= 0) only_.emplace(static_cast<int32_t>(numbers[1]));
  WEIR_TRY(begin());
  if (numbers.size() - 2 > lanes_.size()) return foreign();
  for (size_t index = 2; index < numbers.size(); ++index) {
    Lane& lane = lanes_[index - 2];
    lane.next = Offset(numbers[index]);
    if (lane.next > lane.end) return foreign();
  }
  return {};
}

Answer<Offset> Pager::locate(const Lane& lane, std::string_view position) {
  using Kind = StartPosition::Kind;
  WEIR_LET(parsed, StartPosition::parse(position));
  const auto [kind, value] = parsed;
  if (kind == Kind::start) return lane.first;
  if (kind == Kind::offset) return std::clamp(Offset(value), lane.first, lane.end);
  if (kind == Kind::end || lane.first == lane.end) return lane.end;
  if (kind == Kind::before_end) return count_back(lane, value);
  WEIR_LET(found,
           streams_.runtime().await<Result<std::optional<streams::TimedOffset>>>([&](auto done) {
             streams_.find_timestamp(caller_, where(lane), Timestamp(value), std::move(done));
           }));
  return found ? std::min(found->offset, lane.end) : lane.end;
}

/// Transactions and compaction leave offsets without a record, so this counts the records in ever
/// longer stretches before the end.
Answer<Offset> Pager::count_back(const Lane& lane, int64_t count) {
  if (count >= lane.end - lane.first) return lane.first;
  Offset end = lane.end;
  for (int64_t span = count; count > 0 && end > lane.first; span *= 4) {
    const Offset start = end + -std::min(span, end - lane.first);
    int64_t found = 0;
    Lane stretch{.partition = lane.partition, .next = start, .end = end};
    WEIR_TRY(scan(stretch, span, [&](PartitionId, const record::Record&) { return ++found > 0; }));
    if (found > count) {
      stretch.next = start;
      WEIR_TRY(
          scan(stretch, span, [&](PartitionId, const record::Record&) { return --found > count; }));
      return stretch.next;
    }
    count -= found;
    end = start;
  }
  return end;
}

Answer<void> Pager::scan(Lane& lane, uint64_t expected_count, const Visit& visit) {
  for (size_t max_bytes = std::clamp<size_t>(expected_count, 16, 4'096) * 256; lane.has_more();
       max_bytes = std::min(2 * max_bytes, 1 * mib)) {
    auto results = streams_.runtime().await<std::vector<Result<streams::Fetched>>>([&](auto done) {
      streams_.read(caller_, {{where(lane), {{lane.next, lane.end}}, max_bytes}},
                    {.isolation = streams::Isolation::committed}, std::move(done));
    });
    if (!results[0] && results[0].error().code == ErrorCode::offset_out_of_range) {
      return reject(410,
                    "partition {} of stream '{}' no longer has its records from offset {}; read "
                    "again with from=start",
                    lane.partition, stream_->name, lane.next);
    }
    WEIR_LET(fetched, std::move(results[0]));
    for (const streams::StoredBatch& stored : fetched.batches) {
      const record::Batch batch(stored.bytes);
      WEIR_LET(records, decompressor_.records_of(batch));
      const Reservation inflated =
          streams_.memory().overdraw(batch.codec() == record::Codec::none ? 0 : records.size());
      record::Record record;
      for (record::Cursor cursor(batch, records);
           cursor.next(record) && record.offset < lane.end;) {
        if (record.offset < lane.next) continue;
        lane.next = record.offset + 1;
        if (!visit(lane.partition, record)) return {};
      }
    }
    lane.next = std::min(std::max(lane.next, fetched.next), lane.end);
  }
  return {};
}

Answer<uint64_t> Pager::read(uint64_t limit, const Visit& visit) {
  // A long read turns from partition to partition, so that none falls far behind the others.
  constexpr uint64_t max_turn = 100'000;
  uint64_t count = 0;
  bool goes_on = true;
  while (goes_on && count < limit && has_more()) {
    const uint64_t busy = std::ranges::count_if(lanes_, &Lane::has_more);
    const uint64_t turn = std::clamp<uint64_t>((limit - count) / busy, 1, max_turn);
    for (Lane& lane : lanes_) {
      if (!goes_on || count == limit) break;
      WEIR_TRY(scan(lane, turn,
                    [&, last = count + turn](PartitionId partition, const record::Record& record) {
                      goes_on = visit(partition, record);
                      return ++count < last && goes_on;
                    }));
    }
  }
  decompressor_.trim();
  return count;
}

bool Pager::has_more() const { return std::ranges::any_of(lanes_, &Lane::has_more); }

Pin Pager::watch(Job ready) const {
  std::vector<streams::Awaited> awaited;
  awaited.reserve(lanes_.size());
  for (const Lane& lane : lanes_) awaited.push_back({where(lane), lane.next});
  return streams_.watch(caller_, awaited, std::move(ready), streams::Isolation::committed);
}

}  // namespace weir::api
