#include "sql_streams/summaries.hpp"

#include <condition_variable>
#include <thread>

#include "schema/json_inference.hpp"
#include "schema/json_schema.hpp"
#include "sql_streams/change_event.hpp"
#include "sql_streams/coverage.hpp"
#include "sql_streams/placeholders.hpp"
#include "sql_streams/stored_summary.hpp"
#include "sql_streams/system_columns.hpp"

namespace weir::sql_streams {
namespace {

using streams::OffsetRange;
using streams::Slice;

constexpr size_t max_suspect_ranges = 64;
/// Less than this is inferred from sooner than an object is fetched from a remote store.
constexpr uint64_t least_stored_bytes = 4 * mib;
/// Less than this costs a query less than a summary of every such stream would cost in memory.
constexpr uint64_t least_prepared_bytes = 64 * kib;
/// A summary is stored this often, or sooner if it has taken in this much.
constexpr uint64_t most_unstored_bytes = 64 * mib;
constexpr Duration storing_period = std::chrono::minutes(1);

uint64_t total_bytes(const std::vector<streams::Holding>& held) {
  uint64_t total = 0;
  for (const streams::Holding& partition : held) total += partition.bytes;
  return total;
}

/// Numbered tasks that any thread may help with. A helper that comes late finds none left, so the
/// owner never waits for a helper to be scheduled.
class SharedTasks {
 public:
  SharedTasks(size_t count, std::function<Status(size_t)> task)
      : count_(count), task_(std::move(task)) {}

  void help() {
    std::unique_lock lock(mutex_);
    while (next_ < count_ && outcome_) {
      const size_t index = next_++;
      ++running_;
      lock.unlock();
      Status outcome = run(index);
      lock.lock();
      if (outcome_) outcome_ = std::move(outcome);
      if (--running_ == 0) idle_.notify_all();
    }
  }

  Status finish() {
    help();
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [&] { return running_ == 0; });
    return outcome_;
  }

 private:
  Status run(size_t index) {
    try {
      return task_(index);
    } catch (const std::bad_alloc&) {
      return fail(ErrorCode::unavailable, "out of memory while inferring columns");
    }
  }

  const size_t count_;
  const std::function<Status(size_t)> task_;
  std::mutex mutex_;
  std::condition_variable idle_;
  size_t next_ = 0;
  size_t running_ = 0;
  Status outcome_;
};

/// Infers from the records of a run, or from the rows in them if they are change events. Returns
/// the offsets that span those which do not decode.
Result<std::optional<OffsetRange>> infer_run(const Source& source, PartitionId partition,
                                             OffsetRange run, schema::JsonInference& inference) {
  std::optional<ChangeParser> changes;
  if (is_change_feed(*source.stream)) changes.emplace(source.streams->options().limits);
  Placeholders placeholders;
  const auto add = [&](const record::Record& record, const schema::Appearance& position) {
    if (!changes) return inference.add(*record.value, position);
    const auto change = changes->parse(*record.value, true);
    if (!change || !inference.add(change->after.value_or("null"), position)) return false;
    if (!change->before) return true;
    return inference.add(record.key ? placeholders.drop_unfit(*change->before) : *change->before,
                         position);
  };
  std::optional<OffsetRange> faults;
  SliceReader reader(source);
  reader.open(partition, {.offsets = run});
  for (record::Record record;;) {
    WEIR_LET(more, reader.next_batch());
    if (!more) return faults;
    schema::Appearance position{reader.batch().time, partition};
    while (reader.next_record(record)) {
      position.offset = record.offset;
      if (!record.value || add(record, position)) continue;
      faults = {faults ? faults->first : record.offset, record.offset + 1};
    }
  }
}

Inferred columns_in(const schema::Summary& summary, const Limits& limits, bool of_changes) {
  Inferred inferred{.schema = schema::make_json_schema(summary, limits, reserved_names(of_changes)),
                    .overflowed = summary.overflowed || summary.has_long_keys};
  for (const schema::Field* field : schema::ordered_fields(summary.root)) {
    inferred.keys.emplace_back(field->key);
  }
  return inferred;
}

}  // namespace

/// One stream's summary. Merging a run twice changes nothing, so threads that extend it need not
/// wait for each other, and a query is never held up by background work.
class Summaries::Entry {
 public:
  struct Backlog {
    std::vector<Slice> slices;
    uint64_t bytes = 0;
    uint64_t generation = 0;
  };

  Entry(const streams::Stream& stream, const Limits& limits)
      : of_changes(is_change_feed(stream)),
        limits_(limits),
        found_{.coverage = Coverage(stream.id)} {}

  Result<Backlog> backlog(const Source& source) {
    WEIR_LET(held, source.held());
    if (!is_loaded_) WEIR_TRY(load(source, total_bytes(held)));
    Backlog backlog{.generation = generation_};
    Offset least = Offset::max();
    for (size_t index = 0; index < held.size(); ++index) {
      OffsetRange& range = held[index];
      range.first = next_missing(source, PartitionId(static_cast<int32_t>(index)), range.first);
      if (range.first < range.end) least = std::min(least, range.first);
    }
    if (least == Offset::max()) return backlog;
    WEIR_LET(slices, source.slices({.offsets = {least}}));
    for (Slice& slice : slices) {
      // A slice takes in the gap before it, which would otherwise stay missing for good.
      Offset& missing = held[static_cast<size_t>(slice.partition.value)].first;
      if (missing >= slice.offsets.end) continue;
      slice.offsets.first = std::exchange(missing, slice.offsets.end);
      backlog.bytes += slice.bytes;
      backlog.slices.push_back(slice);
    }
    return backlog;
  }

  Status summarize(const Source& source, const Slice& slice) {
    const OffsetRange run{next_missing(source, slice.partition, slice.offsets.first),
                          slice.offsets.end};
    if (run.first >= run.end) return {};
    schema::JsonInference inference(limits_, outline());
    WEIR_LET(faults, infer_run(source, slice.partition, run, inference));
    const std::scoped_lock lock(mutex_);
    columns_.reset();
    incomplete_ |= !found_.summary.merge(inference.summary(), limits_);
    found_.coverage.add(slice.partition, run, source.cut);
    found_.extended.insert(slice.partition);
    unstored_bytes_ += slice.bytes;
    if (faults) {
      found_.suspect[slice.partition].add(*faults);
      found_.suspect[slice.partition].coarsen(max_suspect_ranges);
    }
    return {};
  }

  /// Summarises a slice a batch at a time, and gives those that are damaged.
  Result<std::vector<OffsetRange>> summarize_around_damage(const Source& source,
                                                           const Slice& slice) {
    WEIR_LET(batches, source.slices({.offsets = slice.offsets}, 1));
    std::vector<OffsetRange> damaged;
    Offset first = slice.offsets.first;
    for (Slice& batch : batches) {
      if (batch.partition != slice.partition) continue;
      batch.offsets.first = std::exchange(first, batch.offsets.end);
      const Status outcome = summarize(source, batch);
      if (outcome) continue;
      if (outcome.error().code != ErrorCode::damaged) return std::unexpected(outcome.error());
      damaged.push_back(batch.offsets);
    }
    return damaged;
  }

  /// The outcome of a backlog that has been worked off, unless it has to be done again.
  std::optional<Inferred> conclude(const Backlog& backlog) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(incomplete_, false)) {
      found_.coverage.clear();
      ++generation_;
    }
    if (backlog.generation != generation_) return std::nullopt;
    if (!columns_) columns_ = columns_in(found_.summary, limits_, of_changes);
    Inferred inferred = *columns_;
    inferred.suspect = found_.suspect;
    return inferred;
  }

  /// Widens an outcome to cover the source's staged records.
  Result<Inferred> add_staged(const Source& source, Inferred stored) const {
    const std::vector<Slice> slices = source.staged_slices();
    if (slices.empty()) return stored;
    std::unique_lock lock(mutex_);
    schema::JsonInference inference(limits_, found_.summary);
    lock.unlock();
    for (const Slice& slice : slices) {
      WEIR_LET(faults, infer_run(source, slice.partition, slice.offsets, inference));
      if (faults) stored.suspect[slice.partition].add(*faults);
    }
    Inferred inferred = columns_in(inference.summary(), limits_, of_changes);
    inferred.suspect = std::move(stored.suspect);
    inferred.damaged = std::move(stored.damaged);
    inferred.damage = std::move(stored.damage);
    return inferred;
  }

  [[nodiscard]] uint64_t unstored_bytes() const {
    const std::scoped_lock lock(mutex_);
    return incomplete_ ? 0 : unstored_bytes_;
  }

  /// One call at a time.
  Status store(const Source& source) {
    std::unique_lock lock(mutex_);
    if (incomplete_) return {};
    const Findings findings = found_;
    found_.extended.clear();
    const uint64_t bytes = std::exchange(unstored_bytes_, 0);
    lock.unlock();
    const auto witness = store_findings(source, findings);
    lock.lock();
    if (witness) {
      found_.witness = *witness;
      return {};
    }
    found_.extended.insert(findings.extended.begin(), findings.extended.end());
    unstored_bytes_ += bytes;
    return std::unexpected(witness.error());
  }

  [[nodiscard]] bool holds_no_json() const {
    const std::scoped_lock lock(mutex_);
    return found_.summary.root.fields.empty() && !found_.suspect.empty();
  }

  [[nodiscard]] size_t size_bytes() const {
    const std::scoped_lock lock(mutex_);
    // The schema is about as large as the summary that it is made from.
    size_t total = sizeof *this + 2 * found_.summary.size_bytes() + found_.coverage.size_bytes();
    for (const auto& [partition, offsets] : found_.suspect) total += 2 * offsets.size_bytes();
    return total;
  }

  const bool of_changes;
  std::atomic<bool> queried = false;

 private:
  Status load(const Source& source, uint64_t held_bytes) {
    auto findings = held_bytes < least_stored_bytes ? std::nullopt : load_findings(source);
    if (source.cancelled()) return fail(ErrorCode::unavailable, "the read was cancelled");
    const std::scoped_lock lock(mutex_);
    if (!is_loaded_ && findings) found_ = *std::move(findings);
    is_loaded_ = true;
    return {};
  }

  Offset next_missing(const Source& source, PartitionId partition, Offset offset) {
    const std::scoped_lock lock(mutex_);
    return found_.coverage.next_missing(partition, offset, source.cut);
  }

  schema::Summary outline() const {
    const std::scoped_lock lock(mutex_);
    return found_.summary.outline();
  }

  const Limits& limits_;
  mutable std::mutex mutex_;
  Findings found_;
  std::optional<Inferred> columns_;
  /// Tier 2 has been asked for what was found earlier, or was not worth asking.
  std::atomic<bool> is_loaded_ = false;
  uint64_t unstored_bytes_ = 0;
  /// A covered run left out a key that has since become a column.
  bool incomplete_ = false;
  /// Rises whenever the coverage is cleared.
  std::atomic<uint64_t> generation_ = 0;
};

Summaries::Summaries(streams::Streams& streams)
    : streams_(streams), max_bytes_(streams.memory().capacity_bytes() / 32) {}
Summaries::~Summaries() = default;

Result<Inferred> Summaries::infer(const Source& source) {
  const std::shared_ptr<Entry> entry = entry_for(*source.stream);
  entry->queried = true;
  while (true) {
    WEIR_LET(backlog, entry->backlog(source));
    std::mutex noting;
    std::map<PartitionId, OffsetSet> damaged;
    std::optional<Error> damage;
    const Status outcome = run_on_all_cores(backlog.slices.size(), [&](size_t index) -> Status {
      const Slice& slice = backlog.slices[index];
      const Status whole = entry->summarize(source, slice);
      if (whole || whole.error().code != ErrorCode::damaged || !source.infers_around_damage) {
        return whole;
      }
      WEIR_LET(ranges, entry->summarize_around_damage(source, slice));
      const std::scoped_lock lock(noting);
      for (const OffsetRange& range : ranges) damaged[slice.partition].add(range);
      if (!ranges.empty()) damage = whole.error();
      return {};
    });
    account_for(source.stream->id, *entry);
    if (!outcome) return std::unexpected(outcome.error());
    if (std::optional<Inferred> inferred = entry->conclude(backlog)) {
      inferred->damaged = std::move(damaged);
      inferred->damage = std::move(damage);
      return entry->add_staged(source, *std::move(inferred));
    }
  }
}

Status Summaries::prepare(const Source& source) {
  if (!has_room_for(source.stream->id)) return {};
  WEIR_LET(held, source.held());
  if (total_bytes(held) < least_prepared_bytes) return {};
  const std::shared_ptr<Entry> entry = entry_for(*source.stream);
  // Many streams are never queried. Those get no reading of long histories or of other formats.
  const auto wanted = [&] { return entry->queried || !entry->holds_no_json(); };
  account_for(source.stream->id, *entry);
  if (!wanted()) return {};
  WEIR_LET(backlog, entry->backlog(source));
  if (!entry->queried && backlog.bytes > streams_.memory().capacity_bytes()) return {};
  Status outcome = SharedTasks(backlog.slices.size(), [&](size_t index) {
                     return wanted() ? entry->summarize(source, backlog.slices[index]) : Status();
                   }).finish();
  account_for(source.stream->id, *entry);
  return outcome;
}

Status Summaries::store_one_due(const std::function<bool()>& cancelled) {
  const std::scoped_lock storing(storing_mutex_);
  std::unique_lock lock(mutex_);
  const Instant now = streams_.runtime().now();
  const auto due = std::ranges::find_if(unstored_, [&](StreamId stream) {
    const Kept& kept = kept_[stream];
    return kept.next_storing <= now ||
           (!kept.has_failed && kept.entry->unstored_bytes() >= most_unstored_bytes);
  });
  if (due == unstored_.end()) return {};
  const StreamId id = unstored_.extract(due).value();
  Kept& kept = kept_[id];
  kept.next_storing = now + storing_period;
  const std::shared_ptr<Entry> entry = kept.entry;
  const Caller caller{kept.tenant};
  lock.unlock();
  const streams::StreamHandle stream = streams_.find(caller, id);
  if (!stream || is_change_feed(*stream) != entry->of_changes) return {};
  Status outcome = entry->store({&streams_, caller, stream, {}, cancelled});
  account_for(id, *entry);
  lock.lock();
  if (const auto found = kept_.find(id); found != kept_.end()) found->second.has_failed = !outcome;
  return outcome;
}

Status Summaries::discard(const std::function<bool(TenantId, StreamId)>& is_unwanted) {
  const std::scoped_lock storing(storing_mutex_);
  // Objects go first, so that no new entry loads one.
  WEIR_TRY(remove_findings(streams_, is_unwanted));
  const std::scoped_lock lock(mutex_);
  for (auto place = recency_.begin(); place != recency_.end();) {
    const StreamId stream = *place++;
    if (is_unwanted(kept_[stream].tenant, stream)) forget(stream);
  }
  return {};
}

void Summaries::forget(StreamId stream) {
  const auto kept = kept_.extract(stream);
  kept_bytes_ -= kept.mapped().memory.bytes();
  recency_.erase(kept.mapped().place);
  unstored_.erase(stream);
}

bool Summaries::has_room_for(StreamId stream) {
  const std::scoped_lock lock(mutex_);
  // Background work that displaced summaries would then make them again, without end.
  return kept_.contains(stream) || kept_bytes_ < max_bytes_ / 2;
}

std::shared_ptr<Summaries::Entry> Summaries::entry_for(const streams::Stream& stream) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = kept_.find(stream.id);
      found != kept_.end() && found->second.entry->of_changes != is_change_feed(stream)) {
    forget(stream.id);
  }
  Kept& kept = kept_[stream.id];
  if (kept.entry) {
    recency_.splice(recency_.end(), recency_, kept.place);
  } else {
    kept.entry = std::make_shared<Entry>(stream, streams_.options().limits);
    kept.place = recency_.insert(recency_.end(), stream.id);
    kept.tenant = stream.tenant;
  }
  return kept.entry;
}

void Summaries::account_for(StreamId stream, const Entry& entry) {
  const size_t bytes = entry.size_bytes();
  const bool is_worth_storing = entry.unstored_bytes() >= least_stored_bytes;
  const std::scoped_lock lock(mutex_);
  const auto found = kept_.find(stream);
  if (found == kept_.end()) return;
  if (is_worth_storing) unstored_.insert(stream);
  kept_bytes_ += bytes - found->second.memory.bytes();
  found->second.memory = streams_.memory().overdraw(bytes);
  while (kept_bytes_ > max_bytes_) forget(recency_.front());
}

Status Summaries::run_on_all_cores(size_t count, std::function<Status(size_t)> task) {
  const auto tasks = std::make_shared<SharedTasks>(count, std::move(task));
  // Each thread spends part of its time waiting for a read.
  static const unsigned threads = 2 * std::thread::hardware_concurrency();
  for (size_t helper = 1; helper < std::min<size_t>(count, threads); ++helper) {
    const std::scoped_lock lock(mutex_);
    if (!workers_) workers_ = streams_.runtime().make_executor("infer", threads - 1);
    workers_->post([tasks] { tasks->help(); });
  }
  return tasks->finish();
}

}  // namespace weir::sql_streams
