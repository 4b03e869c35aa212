#include "streams/state_log.hpp"

#include <algorithm>

#include "record/builder.hpp"
#include "record/cursor.hpp"

namespace weir::streams {
namespace {

constexpr size_t snapshot_batch_bytes = 256 * kib;

}  // namespace

struct StateLog::State {
  struct Write {
    Bytes batch;
    Callback<Status> done;
  };
  using Outcomes = std::vector<Result<Appended>>;

  Streams& streams;
  StreamHandle stream;
  PartitionId partition;
  Executor& owner;
  Snapshot snapshot;

  /// They go out together once the append under way ends.
  std::vector<Write> waiting;
  bool is_busy = false;
  Offset end;
  size_t stored_bytes = 0;
  /// The size of the last snapshot.
  size_t live_bytes = 0;

  [[nodiscard]] PartitionRef where() const { return {stream.get(), partition}; }
  [[nodiscard]] Caller caller() const { return {stream->tenant}; }

  [[nodiscard]] bool is_mostly_outdated() const {
    // Each shard replays a journal file's worth at start-up anyway, so this much more is cheap.
    const size_t negligible_bytes = streams.options().journal_file_bytes / 128;
    return stored_bytes > 2 * live_bytes + negligible_bytes;
  }

  void add(record::BatchBuilder& builder, const StateChange& change) const {
    builder.add(streams.runtime().wall_time(), change.key, change.value);
  }

  /// Appends the batches, answers their writers, and calls `then`, all on the owner.
  void append(std::vector<Write> writes, Callback<bool> then) {
    std::vector<Append> appends;
    appends.reserve(writes.size());
    for (const Write& write : writes) appends.push_back({where(), write.batch});
    auto finish = [this, writes = std::move(writes),
                   then = std::move(then)](Outcomes outcomes) mutable {
      for (size_t index = 0; index < writes.size(); ++index) {
        if (outcomes[index]) {
          stored_bytes += writes[index].batch.size();
          end = outcomes[index]->base_offset + record::Batch(writes[index].batch).record_count();
        }
        if (writes[index].done) writes[index].done(outcomes[index].transform([](Appended) {}));
      }
      then(std::ranges::all_of(outcomes, &Result<Appended>::has_value));
    };
    streams.append(
        caller(), appends, [this, finish = std::move(finish)](Outcomes outcomes) mutable {
          owner.post([finish = std::move(finish), outcomes = std::move(outcomes)]() mutable {
            finish(std::move(outcomes));
          });
        });
  }

  void send_waiting() {
    is_busy = !waiting.empty();
    if (!is_busy) return;
    append(std::exchange(waiting, {}), [this](bool succeeded) {
      if (succeeded && is_mostly_outdated()) {
        rewrite();
      } else {
        send_waiting();
      }
    });
  }

  /// A snapshot only repeats current values, so a crash at any point of it changes nothing.
  void rewrite() {
    std::vector<Write> writes;
    record::BatchBuilder builder;
    for (const StateChange& change : snapshot()) {
      add(builder, change);
      if (builder.size_bytes() >= snapshot_batch_bytes) writes.push_back({builder.finish()});
    }
    if (builder.record_count() > 0) writes.push_back({builder.finish()});
    append(std::move(writes), [this, start = end, outdated_bytes = stored_bytes](bool succeeded) {
      if (succeeded) {
        live_bytes = stored_bytes -= outdated_bytes;
        // If the trim fails, the old records stay, and loading them first does no harm.
        streams.trim(caller(), where(), start, [](const Status&) {});
      }
      send_waiting();
    });
  }
};

StateLog::StateLog(Streams& streams, StreamHandle stream, PartitionId partition, Executor& owner,
                   Snapshot snapshot)
    : state_(std::make_unique<State>(streams, std::move(stream), partition, owner,
                                     std::move(snapshot))) {}

StateLog::~StateLog() = default;

Status StateLog::load(const Apply& apply) {
  State& state = *state_;
  Runtime& runtime = state.streams.runtime();
  auto ranges = runtime.await<std::vector<Result<Holding>>>(
      [&](auto done) { state.streams.offsets(state.caller(), {state.where()}, std::move(done)); });
  WEIR_LET(held, std::move(ranges.front()));

  for (state.end = held.first; state.end < held.end;) {
    auto results = runtime.await<std::vector<Result<Fetched>>>([&](auto done) {
      state.streams.read(state.caller(), {{state.where(), {{state.end}}}}, {}, std::move(done));
    });
    WEIR_LET(fetched, std::move(results.front()));
    WEIR_ASSERT(!fetched.batches.empty());
    for (const StoredBatch& stored : fetched.batches) {
      const record::Batch batch(stored.bytes);
      record::Cursor cursor(batch, batch.payload());
      for (record::Record record; cursor.next(record);) {
        WEIR_TRY(apply(record.key.value_or(ByteView()), record.value));
      }
      state.end = batch.end_offset();
    }
    state.stored_bytes += fetched.bytes;
  }
  return {};
}

void StateLog::write(std::vector<StateChange> changes, Callback<Status> done) {
  WEIR_ASSERT(!changes.empty());
  record::BatchBuilder builder;
  for (const StateChange& change : changes) state_->add(builder, change);
  state_->waiting.push_back({builder.finish(), std::move(done)});
  if (!state_->is_busy) state_->send_waiting();
}

}  // namespace weir::streams
