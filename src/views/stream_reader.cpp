#include "views/stream_reader.hpp"

#include "record/batch.hpp"

namespace weir::views {
namespace {

constexpr size_t least_read_bytes = 256 * kib;

LogicalTime time_of(const Piece& piece) { return piece.stored.time; }

/// Leaves out the batches that were stored after `time`, and says whether there were any.
bool end_at(streams::Fetched& fetched, LogicalTime time) {
  const auto later =
      std::ranges::upper_bound(fetched.batches, time, {}, &streams::StoredBatch::time);
  if (later == fetched.batches.end()) return false;
  fetched.next = record::Batch(later->bytes).base_offset();
  for (auto one = later; one != fetched.batches.end(); ++one) fetched.bytes -= one->bytes.size();
  fetched.batches.erase(later, fetched.batches.end());
  return true;
}

}  // namespace

std::vector<streams::Fetched> StreamReader::fetch(const std::vector<streams::Read>& reads,
                                                  const streams::Cut& cut) {
  streams::Streams& streams = bench_.streams();
  auto answers = streams.runtime().await<std::vector<Result<streams::Fetched>>>([&](auto done) {
    streams.read(bench_.caller(), reads, {cut, bench_.step_bytes(), streams::Isolation::committed},
                 std::move(done));
  });
  std::vector<streams::Fetched> fetched;
  fetched.reserve(answers.size());
  for (Result<streams::Fetched>& answer : answers) fetched.push_back(or_raise(std::move(answer)));
  return fetched;
}

void StreamReader::read_decided(const streams::Stream& stream, const streams::Cut& cut,
                                Round& round) {
  const bool replays = rules_.compacts || rules_.is_change_feed;
  for (PartitionId partition; Position& position : positions) {
    std::erase_if(position.undecided, [&](Position::Undecided& waiting) {
      const bool is_open =
          std::ranges::any_of(*cut.undecided, [&](const streams::OpenTransaction& open) {
            return open.key == streams::PartitionKey{stream.id, partition} &&
                   open.producer == waiting.producer && open.first_offset == waiting.first;
          });
      while (!is_open && waiting.unread < position.next && round.bytes < bench_.step_bytes()) {
        const streams::Fetched& fetched = round.fetched.emplace_back(std::move(
            fetch({{{&stream, partition}, {{waiting.unread, position.next}}, bench_.step_bytes()}},
                  cut)
                .front()));
        for (const streams::StoredBatch& stored : fetched.batches) {
          const bool is_own = record::Batch(stored.bytes).producer_id() == waiting.producer;
          if (is_own || replays)
            round.pieces.push_back({partition, stored, waiting.unread, !is_own});
        }
        round.bytes += fetched.bytes;
        waiting.unread = fetched.next > waiting.unread ? fetched.next : position.next;
      }
      return waiting.unread >= position.next;
    });
    partition = partition + 1;
  }
}

Round StreamReader::read_ahead(const streams::Stream& stream, const streams::Cut& cut,
                               std::vector<Offset>& ends) {
  Round round;
  const size_t share =
      std::max(bench_.step_bytes() / ends.size(), std::min(least_read_bytes, bench_.step_bytes()));
  std::vector<streams::Read> reads;
  for (size_t place = 0; place < ends.size(); ++place) {
    const size_t index = (place + turn_) % ends.size();
    reads.push_back({{&stream, PartitionId(static_cast<int32_t>(index))}, {{ends[index]}}, share});
  }
  ++turn_;
  while (!reads.empty() && round.bytes < bench_.step_bytes()) {
    // A read at the cut itself would move past the batches that it leaves out.
    std::vector<streams::Fetched> answers = fetch(reads, {LogicalTime::max(), cut.undecided});
    std::vector<streams::Read> left;
    bool has_moved = false;
    for (size_t place = 0; place < reads.size(); ++place) {
      streams::Fetched& fetched = answers[place];
      const PartitionId partition = reads[place].from.partition;
      Offset& end = ends[partition.value];
      const bool is_at_cut = end_at(fetched, cut.time);
      if (end < fetched.held.first && !rules_.compacts)
        round.lost.push_back({partition, {end, fetched.held.first}});
      for (const streams::StoredBatch& stored : fetched.batches)
        round.pieces.push_back({partition, stored, end});
      round.bytes += fetched.bytes;
      has_moved |= is_at_cut || fetched.next > end;
      end = std::max({end, fetched.next, fetched.held.first});
      if (!is_at_cut && end < fetched.held.end) left.push_back({reads[place].from, {{end}}, share});
      if (!fetched.batches.empty()) round.fetched.push_back(std::move(fetched));
    }
    // A read that has not moved may only have had no share of the bytes.
    reads = has_moved ? std::move(left) : std::vector<streams::Read>();
  }
  round.is_last = reads.empty();
  std::ranges::stable_sort(round.pieces, {}, time_of);
  return round;
}

Round StreamReader::read(const streams::Stream& stream, const streams::Cut& cut) {
  positions.resize(stream.partition_count());
  Round round;
  read_decided(stream, cut, round);
  if (round.bytes > 0) return round;
  const bool needs_order = !rules_.dedupe_column.empty() && positions.size() > 1;
  std::vector<Offset> ends;
  // All that is stored by some time comes before all that is not, so it looks for a time that fits.
  for (streams::Cut early = cut;; round = {}) {
    ends = positions | std::views::transform(&Position::next) | std::ranges::to<std::vector>();
    round = read_ahead(stream, early, ends);
    const LogicalTime middle =
        round.pieces.empty() ? early.time : time_of(round.pieces[(round.pieces.size() - 1) / 2]);
    if (!round.is_last && needs_order && middle < early.time) {
      early.time = middle;
      continue;
    }
    round.is_last &= early.time == cut.time;
    break;
  }
  for (size_t index = 0; index < ends.size(); ++index) positions[index].next = ends[index];
  note_undecided(stream, cut);
  return round;
}

void StreamReader::note_undecided(const streams::Stream& stream, const streams::Cut& cut) {
  for (const streams::OpenTransaction& open : *cut.undecided) {
    if (open.key.stream != stream.id || open.key.partition.value >= std::ssize(positions)) continue;
    Position& position = positions[open.key.partition.value];
    const Position::Undecided waiting{open.producer, open.first_offset, open.first_offset};
    if (open.first_offset < position.next && !std::ranges::contains(position.undecided, waiting))
      position.undecided.push_back(waiting);
  }
}

}  // namespace weir::views
