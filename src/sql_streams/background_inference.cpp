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
/// Finding the streams that have grown means asking them all, so many streams are asked less often.
constexpr Duration rest_per_stream = std::chrono::milliseconds(1);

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
  // On Linux this sets the priority of the calling thread alone.
  thread_->post([] { setpriority(PRIO_PROCESS, 0, PRIO_MAX); });
  thread_->post_after(period, [this] { tick(); });
}

void BackgroundInference::add_tenant(TenantId tenant) {
  const std::scoped_lock lock(mutex_);
  tenants_.insert(tenant);
}

void BackgroundInference::stop() {
  if (!stopping_.exchange(true)) thread_->stop();
}

void BackgroundInference::tick() {
  const uint64_t appended = streams_.appended_bytes();
  const bool is_idle = appended == visited_bytes_ && !has_transaction_ended();
  stream_count_ = 0;
  if (!is_idle && !must_yield() && visit_streams()) visited_bytes_ = appended;
  period_bytes_ = streams_.appended_bytes();
  period_start_ = streams_.runtime().now();
  thread_->post_after((is_idle ? idle_period : period) + stream_count_ * rest_per_stream,
                      [this] { tick(); });
}

bool BackgroundInference::has_transaction_ended() const {
  if (visited_undecided_ == 0) return false;
  const Result<streams::Cut> cut = take_cut(streams_);
  return cut && cut->undecided->size() != visited_undecided_;
}

bool BackgroundInference::visit_streams() {
  const Result<streams::Cut> cut = take_loose_cut(streams_);
  if (!cut) return false;
  std::unique_lock lock(mutex_);
  const std::set<TenantId> tenants = tenants_;
  lock.unlock();
  for (const TenantId tenant : tenants) {
    const Caller caller{tenant};
    summaries_.forget_deleted(caller);
    for (const streams::StreamHandle& stream : streams_.list(caller)) {
      ++stream_count_;
      if (stream->declaration ||
          registry_.latest(tenant, typing::subject_of(stream->name, typing::Part::value))) {
        continue;
      }
      const Status outcome =
          summaries_.prepare({&streams_, caller, stream, *cut, [this] { return must_yield(); }});
      if (must_yield()) return false;
      // A query that meets the same failure reports it to someone who can act on it.
      if (!outcome) {
        log::debug("inference_failed",
                   {{"stream", stream->name}, {"error", outcome.error().message}});
        if (outcome.error().code == ErrorCode::unavailable) return false;
      }
    }
  }
  visited_undecided_ = cut->undecided->size();
  return true;
}

bool BackgroundInference::must_yield() const {
  const auto periods = std::max<int64_t>(1, (streams_.runtime().now() - period_start_) / period);
  return stopping_ ||
         streams_.appended_bytes() - period_bytes_ > busy_bytes * static_cast<uint64_t>(periods);
}

}  // namespace weir::sql_streams
