#include "commits/checkpointer.hpp"

#include "base/log.hpp"

namespace weir::commits {

Checkpointer::Checkpointer(const Storage& storage, state::Store& store, Pipeline& pipeline,
                           const Recovered& recovered)
    : storage_(storage),
      store_(store),
      pipeline_(pipeline),
      void_versions_(recovered.void_versions),
      last_(recovered.manifest),
      unjudged_bytes_(recovered.replay_bytes),
      thread_(storage.streams.runtime().make_executor("weir-checkpoint", 1)) {}

void Checkpointer::note(const Round& published) {
  const streams::Options& options = storage_.streams.options();
  // Start-up replays a journal file for each shard anyway, and this takes about as long.
  unjudged_bytes_ += published.replay_bytes;
  if (unjudged_bytes_ >= options.journal_file_bytes / 4) take_later({}, is_due_by_size_);
  if (!published.dropped.empty()) take_later(options.rewrite_interval, is_due_by_drop_);
}

void Checkpointer::take_later(Duration delay, std::atomic<bool>& is_due) {
  if (is_due.exchange(true)) return;
  thread_->post_after(delay, [this, &is_due] {
    is_due = false;
    if (const Status taken = take(Rewrite::when_worthwhile, &is_due == &is_due_by_size_);
        !taken && !is_stopping_) {
      log::warning("cannot checkpoint the tables, so their log is kept for now",
                   {{"error", taken.error().message}});
    }
  });
}

void Checkpointer::request(Rewrite rewrite, Callback<Status> done) {
  thread_->post([this, rewrite, done = std::move(done)]() mutable { done(take(rewrite, false)); });
}

void Checkpointer::stop() {
  is_stopping_ = true;
  thread_->stop();
}

Status Checkpointer::take(Rewrite rewrite, bool may_wait) {
  const uint64_t more_bytes = unjudged_bytes_.exchange(0);
  replay_bytes_ += more_bytes;
  bytes_since_image_ += more_bytes;
  std::optional<Pipeline::Published> now = pipeline_.published();
  if (!now) return fail(ErrorCode::unavailable, "some events have yet to reach their streams");
  const Checkpoint checkpoint{storage_, store_, last_, *now, void_versions_, rewrite, is_stopping_};
  WEIR_LET(is_worthwhile, may_wait ? checkpoint.is_worthwhile(replay_bytes_) : true);
  if (!is_worthwhile) {
    // An image may cost as much as what is in memory.
    if (bytes_since_image_ >= store_.resident_limit_bytes() / 2) {
      now.reset();
      renew_image(replay_bytes_);
    }
    return {};
  }
  // The last image is of no use once the log behind this checkpoint is trimmed.
  if (rewrite != Rewrite::all) renew_image(0);
  WEIR_LET(manifest, catching_store([&] { return checkpoint.write(); }));
  last_ = std::move(manifest);
  replay_bytes_ = 0;
  now.reset();
  WEIR_TRY(trim_behind(storage_, last_));
  if (rewrite == Rewrite::all) {
    WEIR_TRY(catching_store([&] {
      store_.scrub();
      return Status();
    }));
    renew_image(0);
  }
  return {};
}

void Checkpointer::renew_image(uint64_t replay_bytes) {
  bytes_since_image_ = 0;
  const Status renewed = catching_store([&]() -> Status {
    const std::optional<Pipeline::Published> now = pipeline_.published();
    if (!now ||
        !store_.prepare_image(note_for_image(storage_, now->summary, void_versions_, replay_bytes)))
      return {};
    WEIR_TRY(pipeline_.await(pipeline_.latest(), [this] { return is_stopping_.load(); }));
    store_.keep_image();
    return {};
  });
  if (!renewed && !is_stopping_)
    log::warning("cannot save the cache of tables, so a start would fill it again",
                 {{"error", renewed.error().message}});
}

}  // namespace weir::commits
