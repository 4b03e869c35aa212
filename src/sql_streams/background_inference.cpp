#include "sql_streams/background_inference.hpp"

#include <sys/resource.h>

#include "base/log.hpp"
#include "typing/layout.hpp"

namespace weir::sql_streams {
namespace {

constexpr Duration period = std::chrono::milliseconds(100);
constexpr Duration idle_period = std::chrono::milliseconds(500);
/// More than this in a period would outrun the tail cache, and reading would take the disk from it.
constexpr uint64_t busy_bytes = 64 * mib;
constexpr Duration sweep_period = std::chrono::seconds(30);

/// A cut that does not hold compaction back, as this slow thread would do for long. Inference has
/// no use for a record that compaction removes.
Result<streams::Cut> take_loose_cut(streams::Streams& streams) {
  WEIR_LET(cut, take_cut(streams));
  return streams::Cut{cut.time,
                      std::make_shared<std::vector<streams::OpenTransaction>>(*cut.undecided)};
}

}  // namespace

BackgroundInference::BackgroundInference(streams::Streams& streams,
                                         const registry::Service& registry, Summaries& summaries)
    : streams_(streams),
      registry_(registry),
      summaries_(summaries),
      visited_bytes_(streams.appended_bytes()),
      period_bytes_(visited_bytes_),
      period_start_(streams.runtime().now()),
      thread_(streams.runtime().make_executor("summarize", 1)) {
  if (const Result<streams::Cut> cut = take_cut(streams)) visited_time_ = cut->time;
  // On Linux this sets the priority of the calling thread alone.
  thread_->post([] { setpriority(PRIO_PROCESS, 0, PRIO_MAX); });
  thread_->post_after(period, [this] { tick(); });
}

void BackgroundInference::stop() {
  if (!stopping_.exchange(true)) thread_->stop();
}

void BackgroundInference::tick() {
  const uint64_t appended = streams_.appended_bytes();
  const bool is_idle = appended == visited_bytes_ && !has_transaction_ended();
  if (!is_idle && !must_yield() && visit_streams()) visited_bytes_ = appended;
  if (const Status outcome = keep_stored_summaries(); !outcome) {
    log::debug("summary_not_stored", {{"error", outcome.error().message}});
  }
  period_bytes_ = streams_.appended_bytes();
  period_start_ = streams_.runtime().now();
  thread_->post_after(is_idle ? idle_period : period, [this] { tick(); });
}

bool BackgroundInference::has_transaction_ended() const {
  if (visited_undecided_ == 0) return false;
  const Result<streams::Cut> cut = take_cut(streams_);
  return cut && cut->undecided->size() != visited_undecided_;
}

bool BackgroundInference::visit_streams() {
  const Result<streams::Cut> cut = take_loose_cut(streams_);
  if (!cut) return false;
  const auto changed = streams_.runtime().await<std::vector<streams::StreamHandle>>(
      [&](auto done) { streams_.list_changed(visited_time_, std::move(done)); });
  for (const streams::StreamHandle& stream : changed) {
    if (stream->declaration ||
        registry_.latest(stream->tenant, typing::subject_of(stream->name, typing::Part::value))) {
      continue;
    }
    const Status outcome = summaries_.prepare(
        {&streams_, Caller{stream->tenant}, stream, *cut, [this] { return must_yield(); }});
    if (must_yield()) return false;
    // A query that meets the same failure reports it to someone who can act on it.
    if (!outcome) {
      log::debug("inference_failed",
                 {{"stream", stream->name}, {"error", outcome.error().message}});
      if (outcome.error().code == ErrorCode::unavailable) return false;
    }
  }
  visited_time_ = cut->time;
  visited_undecided_ = cut->undecided->size();
  return true;
}

Status BackgroundInference::keep_stored_summaries() {
  WEIR_TRY(summaries_.store_one_due([this] { return stopping_.load(); }));
  const uint64_t version = streams_.catalog_version();
  const Instant now = streams_.runtime().now();
  if (version == swept_version_ || now < next_sweep_) return {};
  next_sweep_ = now + sweep_period;
  WEIR_TRY(summaries_.discard(
      [&](TenantId tenant, StreamId stream) { return !streams_.find(Caller{tenant}, stream); }));
  swept_version_ = version;
  return {};
}

bool BackgroundInference::must_yield() const {
  const auto periods = std::max<int64_t>(1, (streams_.runtime().now() - period_start_) / period);
  return stopping_ ||
         streams_.appended_bytes() - period_bytes_ > busy_bytes * static_cast<uint64_t>(periods);
}

}  // namespace weir::sql_streams
