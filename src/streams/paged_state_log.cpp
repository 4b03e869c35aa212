#include "streams/paged_state_log.hpp"

#include <algorithm>

#include "record/builder.hpp"
#include "record/cursor.hpp"

namespace weir::streams {
namespace {

constexpr size_t snapshot_batch_bytes = 256 * kib;

}  // namespace

PagedStateLog::PagedStateLog(Streams& streams, StreamHandle stream, PartitionId partition,
                             Executor& owner, BeginSnapshot begin_snapshot)
    : streams_(streams),
      stream_(std::move(stream)),
      partition_(partition),
      owner_(owner),
      begin_snapshot_(std::move(begin_snapshot)) {}

Status PagedStateLog::load(const StateLog::Apply& apply) {
  Runtime& runtime = streams_.runtime();
  auto ranges = runtime.await<std::vector<Result<Holding>>>(
      [&](auto done) { streams_.offsets(caller(), {where()}, std::move(done)); });
  WEIR_LET(held, std::move(ranges.front()));

  for (end_ = held.first; end_ < held.end;) {
    auto results = runtime.await<std::vector<Result<Fetched>>>(
        [&](auto done) { streams_.read(caller(), {{where(), {{end_}}}}, {}, std::move(done)); });
    WEIR_LET(fetched, std::move(results.front()));
    WEIR_ASSERT(!fetched.batches.empty());
    for (const StoredBatch& stored : fetched.batches) {
      const record::Batch batch(stored.bytes);
      record::Cursor cursor(batch, batch.payload());
      for (record::Record record; cursor.next(record);) {
        WEIR_TRY(apply(record.key.value_or(ByteView()), record.value));
      }
      end_ = batch.end_offset();
    }
    stored_bytes_ += fetched.bytes;
  }
  return {};
}

void PagedStateLog::write(std::vector<StateChange> changes, Callback<Status> done) {
  WEIR_ASSERT(!changes.empty());
  const Timestamp now = streams_.runtime().wall_time();
  record::BatchBuilder builder;
  for (const StateChange& change : changes) builder.add(now, change.key, change.value);
  waiting_.push_back({builder.finish(), std::move(done)});
  if (!is_busy_) send_waiting();
}

bool PagedStateLog::is_mostly_outdated() const {
  // Each shard replays a journal file's worth at start-up anyway, so this much more is cheap.
  const size_t negligible_bytes = streams_.options().journal_file_bytes / 128;
  return stored_bytes_ > 2 * live_bytes_ + negligible_bytes;
}

void PagedStateLog::send_waiting() {
  // A page goes first, because it does not count the writes that are waiting.
  std::vector<Write> writes = rewriting_ ? continue_rewriting() : std::vector<Write>();
  std::ranges::move(std::exchange(waiting_, {}), std::back_inserter(writes));
  is_busy_ = !writes.empty();
  if (!is_busy_) return;

  std::vector<Append> appends;
  appends.reserve(writes.size());
  for (const Write& write : writes) appends.push_back({where(), write.batch});
  streams_.append(
      caller(), appends,
      [this, writes = std::move(writes)](std::vector<Result<Appended>> outcomes) mutable {
        owner_.post([this, writes = std::move(writes), outcomes = std::move(outcomes)]() mutable {
          finish(std::move(writes), outcomes);
        });
      });
}

// A snapshot only repeats current values, so a crash at any point of it changes nothing.
auto PagedStateLog::continue_rewriting() -> std::vector<Write> {
  const Timestamp now = streams_.runtime().wall_time();
  std::vector<Write> writes;
  record::BatchBuilder builder;
  for (const StateChange& change : rewriting_->next_page()) {
    builder.add(now, change.key, change.value);
    if (builder.size_bytes() >= snapshot_batch_bytes) writes.push_back({builder.finish()});
  }
  if (builder.record_count() > 0) writes.push_back({builder.finish()});
  for (const Write& write : writes) rewriting_->written_bytes += write.batch.size();
  if (!writes.empty()) return writes;

  live_bytes_ = rewriting_->written_bytes;
  stored_bytes_ -= rewriting_->outdated_bytes;
  // If the trim fails, the old records stay, and loading them first does no harm.
  streams_.trim(caller(), where(), rewriting_->start, [](const Status&) {});
  rewriting_.reset();
  return {};
}

void PagedStateLog::finish(std::vector<Write> writes,
                           const std::vector<Result<Appended>>& outcomes) {
  for (size_t index = 0; index < writes.size(); ++index) {
    if (outcomes[index]) {
      stored_bytes_ += writes[index].batch.size();
      end_ = outcomes[index]->base_offset + record::Batch(writes[index].batch).record_count();
    }
    if (writes[index].done) writes[index].done(outcomes[index].transform([](Appended) {}));
  }
  if (!std::ranges::all_of(outcomes, &Result<Appended>::has_value)) {
    rewriting_.reset();
  } else if (!rewriting_ && is_mostly_outdated()) {
    rewriting_ = Rewriting{begin_snapshot_(), end_, stored_bytes_};
  }
  send_waiting();
}

}  // namespace weir::streams
