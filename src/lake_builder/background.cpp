#include "lake_builder/background.hpp"

#include <absl/hash/hash.h>
#include <absl/strings/ascii.h>

#include <thread>

#include "base/encoding.hpp"
#include "base/log.hpp"
#include "lake/lake.hpp"
#include "lake_builder/turn.hpp"
#include "sql_streams/slice_reader.hpp"
#include "tier2/object_store.hpp"
#include "typing/layout.hpp"

namespace weir::lake_builder {
namespace {

/// One thread could hardly keep up with more, and would take the disk from it.
constexpr double busy_bytes_per_second = 128 * mib;
constexpr std::chrono::milliseconds sample_period(100);
constexpr std::chrono::milliseconds pace_period(500);

constexpr size_t streams_asked_at_once = 1024;
constexpr int intervals_per_sweep = 6;
/// So that walking the tables and their files stays a small share of the time.
constexpr std::chrono::milliseconds rest_per_table(1);
constexpr uint64_t sweeps_per_patrol = 60;
/// A stream that is compacted all the time has its files built again for this share of it.
constexpr int rest_per_work = 20;

/// Whether the stream has a schema, or its largest partition ends with a JSON object. Inference
/// would read all of a stream of bytes to find no column.
Result<bool> may_have_columns(Workshop& workshop, const streams::StreamHandle& stream) {
  WEIR_LET(layout, typing::layout_of(workshop.streams, workshop.registry, *stream));
  if (layout.value.definition != nullptr || layout.key.definition != nullptr) return true;
  WEIR_LET(cut, sql_streams::take_cut(workshop.streams));
  const sql_streams::Source source{
      &workshop.streams, {stream->tenant}, stream, cut, [] { return false; }};
  WEIR_LET(held, source.held());
  const auto largest = std::ranges::max_element(held, {}, &streams::Holding::bytes);
  constexpr int64_t sampled_offsets = 1000;
  sql_streams::SliceReader reader(source);
  reader.open(PartitionId(static_cast<int32_t>(largest - held.begin())),
              {{std::max(largest->first, largest->stable + -sampled_offsets), largest->stable}});
  for (record::Record record;;) {
    WEIR_LET(has_batch, reader.next_batch());
    if (!has_batch) return false;
    while (reader.next_record(record)) {
      if (absl::StripLeadingAsciiWhitespace(record.value.value_or("")).starts_with('{'))
        return true;
    }
  }
}

}  // namespace

Pace::Pace(streams::Streams& streams)
    : streams_(streams),
      sampled_at_(streams.runtime().now()),
      sampled_bytes_(streams.appended_bytes()) {}

bool Pace::must_pause() {
  const std::scoped_lock lock(mutex_);
  const Instant now = streams_.runtime().now();
  if (const std::chrono::duration<double> elapsed = now - sampled_at_; elapsed >= sample_period) {
    const uint64_t before = std::exchange(sampled_bytes_, streams_.appended_bytes());
    is_busy_ =
        static_cast<double>(sampled_bytes_ - before) > busy_bytes_per_second * elapsed.count();
    sampled_at_ = now;
  }
  return is_busy_ && now.time_since_epoch() % pace_period >= pace_period / 10;
}

Background::Background(Workshop& workshop, Gate& gate, Patrol& patrol, const Options& options,
                       const std::atomic<bool>& is_stopping)
    : workshop_(workshop),
      gate_(gate),
      patrol_(patrol),
      options_(options),
      is_stopping_([&is_stopping] { return is_stopping.load(); }),
      pace_(workshop.streams),
      thread_(workshop.streams.runtime().make_executor("weir-parquet", 1)) {
  thread_->post(lower_priority);
  thread_->post_after(options_.interval, [this] { tick(); });
}

void Background::tick() {
  const Instant start = workshop_.streams.runtime().now();
  for (const Status& status : {look_after_folder(), find_changed()}) {
    if (!status && !is_stopping_()) {
      log::warning("cannot look after Parquet files", {{"error", status.error().message}});
    }
  }
  has_backlog_ = false;
  for (auto next = due_.begin(); next != due_.end() && !is_stopping_();) {
    next = visit({next->second}, next->first) ? std::next(next) : due_.erase(next);
  }
  const Duration left = start + options_.interval - workshop_.streams.runtime().now();
  thread_->post_after(has_backlog_ ? Duration() : left, [this] { tick(); });
}

Status Background::find_changed() {
  streams::Streams& streams = workshop_.streams;
  WEIR_LET(now, sql_streams::take_cut(streams).transform(
                    [](const streams::Cut& cut) { return cut.time; }));
  std::vector<streams::StreamHandle> unbuilt;
  for (auto& stream : streams.runtime().await<std::vector<streams::StreamHandle>>(
           [&](auto done) { streams.list_changed(listed_at_, std::move(done)); })) {
    if (workshop_.lake.find(stream->id)) {
      due_[stream->id] = stream->tenant;
    } else {
      unbuilt.push_back(std::move(stream));
    }
  }
  listed_at_ = now;
  for (std::span rest(unbuilt); !rest.empty() && !is_stopping_();) {
    const size_t count = std::min(rest.size(), streams_asked_at_once);
    note_large(rest.first(count));
    rest = rest.subspan(count);
  }
  return {};
}

void Background::note_large(std::span<const streams::StreamHandle> streams) {
  // A caller is of one tenant, and neighbours in the list need not be.
  std::map<TenantId, std::vector<streams::PartitionRef>> by_tenant;
  for (const auto& stream : streams)
    sql_streams::add_partitions_of(*stream, by_tenant[stream->tenant]);
  std::map<StreamId, uint64_t> sizes;
  for (const auto& [tenant, partitions] : by_tenant) {
    const auto answers = sql_streams::ask_holdings(workshop_.streams, {tenant}, partitions);
    for (size_t index = 0; index < partitions.size(); ++index) {
      if (answers[index]) sizes[partitions[index].stream->id] += answers[index]->bytes;
    }
  }
  for (const streams::StreamHandle& stream : streams) {
    // A turn meets the same failure as the sample, and reports it.
    if (sizes[stream->id] >= options_.least_stream_bytes &&
        may_have_columns(workshop_, stream).value_or(true)) {
      due_[stream->id] = stream->tenant;
    }
  }
}

Status Background::look_after_folder() {
  streams::Streams& streams = workshop_.streams;
  const bool sweeps = streams.runtime().now() >= next_sweep_;
  const uint64_t version = streams.catalog_version();
  if (std::exchange(catalog_version_, version) != version || sweeps) WEIR_TRY(compare_tables());
  if (!sweeps) return {};
  next_sweep_ = streams.runtime().now() +
                std::max<Duration>(intervals_per_sweep * options_.interval,
                                   rest_per_table * static_cast<int64_t>(watched_.size()));
  if (sweeps_++ == 0) WEIR_TRY(streams.store().sweep(lake::folder));
  if (sweeps_ % sweeps_per_patrol == 0) WEIR_TRY(patrol_.walk(std::nullopt, is_stopping_));
  WEIR_LET(harmed, workshop_.lake.sweep());
  for (const StreamId stream : harmed) {
    if (const auto table = workshop_.lake.find(stream)) due_[stream] = table->progress.tenant;
  }
  return workshop_.lake.collect(std::nullopt).transform([](auto&&) {});
}

/// Finds the tables whose streams have other columns or are gone, with no record to tell of it.
Status Background::compare_tables() {
  for (const StreamId id : workshop_.lake.list()) {
    const lake::TableHandle table = workshop_.lake.find(id);
    if (!table) continue;
    if (const auto stream = workshop_.streams.find({table->progress.tenant}, id)) {
      const size_t stamp = stamp_of(*stream);
      if (std::exchange(watched_[id].stamp, stamp) != stamp) due_[id] = stream->tenant;
    } else {
      watched_.erase(id);
      WEIR_TRY(remove_if_dropped(workshop_, gate_, id, false, is_stopping_));
    }
  }
  return {};
}

size_t Background::stamp_of(const streams::Stream& stream) const {
  const auto latest = [&](typing::Part part) {
    const auto version =
        workshop_.registry.latest(stream.tenant, typing::subject_of(stream.name, part));
    return version ? version->id : registry::SchemaId();
  };
  const catalog::StreamConfig& config = stream.config;
  return absl::HashOf(stream.declaration ? encode(*stream.declaration) : "",
                      latest(typing::Part::key), latest(typing::Part::value), config.compacts,
                      config.envelope, config.dedupe_column);
}

bool Background::visit(const Caller& caller, StreamId stream) {
  Runtime& runtime = workshop_.streams.runtime();
  Watched& watched = watched_[stream];
  const Instant start = runtime.now();
  if (start < watched.failed_until) return true;
  const Result<Pin> entered = gate_.enter(stream, [] { return true; });
  if (!entered) return true;

  const auto is_cancelled = [&] {
    while (!is_stopping_() && !gate_.is_awaited(stream) && pace_.must_pause()) {
      std::this_thread::sleep_for(patience);
    }
    return is_stopping_();
  };
  const auto must_end = [&] {
    return gate_.is_awaited(stream) || runtime.now() - start > options_.interval;
  };
  Result<Outcome> outcome = take_turn(workshop_, caller, stream,
                                      {.spares_revised = start < watched.revised_until,
                                       .published = gate_.published(stream),
                                       .is_in_background = true,
                                       .is_cancelled = is_cancelled,
                                       .must_end = must_end});
  if (!outcome) {
    const streams::StreamHandle found = workshop_.streams.find(caller, stream);
    if (!found || is_stopping_()) {
      watched_.erase(stream);
      return false;
    }
    log::warning("cannot build Parquet",
                 {{"stream", found->name}, {"error", outcome.error().message}});
    // An outage passes, and whatever else fails will fail again.
    if (outcome.error().code != ErrorCode::unavailable) {
      watched.failed_until = runtime.now() + intervals_per_sweep * options_.interval;
    }
    return true;
  }
  if (outcome->is_done && outcome->revising > Duration()) {
    watched.revised_until = runtime.now() + rest_per_work * outcome->revising;
  }
  has_backlog_ |= !outcome->is_done;
  const bool needs_more = !outcome->is_done || outcome->has_revised;
  outcome->built = {};
  // The next sweep tries again, and reports a failure.
  std::ignore = workshop_.lake.collect(stream);
  if (!workshop_.lake.find(stream)) watched_.erase(stream);
  return needs_more;
}

}  // namespace weir::lake_builder
