#include "rewriter/rewriter.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "rewriter/compaction.hpp"
#include "shard/object_names.hpp"

namespace weir::rewriter {
namespace {

using catalog::StreamHandle;

constexpr double background_dead_part = 1.0 / 2;
constexpr double vacuum_dead_part = 1.0 / 8;
/// Each turn looks at every stream that has retention or compaction.
constexpr auto rest_per_stream = std::chrono::microseconds(100);
constexpr auto max_regrouping_turn = std::chrono::seconds(5);

}  // namespace

Rewriter::Rewriter(Site site, Host host)
    : site_(std::move(site)),
      host_(std::move(host)),
      last_reclaimed_(site_.runtime.now()),
      regrouping_({host_.regroup_delay, host_.max_reclaim_delay, site_.journal_file_bytes / 16},
                  site_.runtime.now()),
      thread_(site_.runtime.make_executor("weir-rewriter", 1, Urgency::background)) {
  site_.is_cancelled = [this] { return is_stopping_ || (interest_ && interest_->expired()); };
  schedule(host_.interval);
}

Rewriter::~Rewriter() { stop(); }

void Rewriter::stop() {
  is_stopping_ = true;
  thread_->stop();
  const std::scoped_lock lock(holds_->mutex);
  holds_->waiting.clear();
}

void Rewriter::schedule(Duration delay) {
  thread_->post_after(delay, [this] {
    if (site_.runtime.now() >= retry_damaged_) {
      damaged_.clear();
      retry_damaged_ = site_.runtime.now() + host_.max_reclaim_delay;
    }
    Streams streams = host_.list_streams();
    std::erase_if(streams, [](const StreamHandle& stream) {
      return stream->dropped_at || (!has_retention(stream->config) && !stream->config.compacts);
    });
    with_consumption(streams, [this, streams](const Consumption& consumption) {
      take_turn(streams, consumption);
    });
  });
}

void Rewriter::take_turn(const Streams& streams, const Consumption& consumption) {
  Status outcome = apply_configs(streams, consumption, false);
  const Result<bool> is_done = reclaim_if_due();
  note(outcome, is_done.transform([](bool) {}));
  if (!outcome && !is_stopping_) {
    log::error("cannot apply retention or compaction, or free space; this will be tried again",
               {{"error", outcome.error().message}});
  }
  const bool may_rest = is_done.value_or(true) || regrouping_.is_ingest_heavy();
  const Duration rest = std::max<Duration>(host_.interval, std::ssize(streams) * rest_per_stream);
  schedule(may_rest ? rest : Duration::zero());
}

Pin Rewriter::vacuum(Streams streams, bool is_full, Callback<Status> done) {
  Pin pin = std::make_shared<bool>();
  start_vacuum(std::move(streams), is_full, pin, std::move(done));
  return pin;
}

void Rewriter::start_vacuum(Streams streams, bool is_full, std::weak_ptr<const void> interest,
                            Callback<Status> done) {
  auto work = [this, streams, is_full, interest = std::move(interest),
               done = std::move(done)](const Consumption& consumption) mutable {
    if (const std::scoped_lock lock(holds_->mutex); holds_->count > 0) {
      holds_->waiting.emplace_back([this, streams = std::move(streams), is_full,
                                    interest = std::move(interest),
                                    done = std::move(done)]() mutable {
        start_vacuum(std::move(streams), is_full, std::move(interest), std::move(done));
      });
      return;
    }
    interest_ = interest;
    Status outcome = run_vacuum(streams, consumption, is_full);
    interest_.reset();
    done(std::move(outcome));
  };
  with_consumption(streams, std::move(work));
}

Status Rewriter::run_vacuum(const Streams& streams, const Consumption& consumption, bool is_full) {
  Status outcome = apply_configs(streams, consumption, true);
  Reclaimer::Goal goal{vacuum_dead_part};
  if (is_full) {
    note(outcome, scrub(site_, packs_, streams));
    note(outcome, site_.sources().directory.remove_set_aside());
    note(outcome, site_.sources().store.sweep(shard::objects_folder));
    // Nothing says how much of a journal file is batches, so none of them may stay.
    goal = {vacuum_dead_part, true, [](journal::FileId) { return true; }};
  }
  WEIR_TRY(site_.go_on());
  note(outcome, reclaim(goal).transform([](bool) {}));
  return outcome;
}

Pin Rewriter::erase(StreamHandle stream, Erasures erasures, Callback<Status> done) {
  Pin pin = std::make_shared<bool>();
  thread_->post([this, stream = std::move(stream), erasures = std::move(erasures),
                 interest = std::weak_ptr(pin), done = std::move(done)]() mutable {
    interest_ = interest;
    Status outcome = rewriter::erase(site_, packs_, *stream, erasures);
    interest_.reset();
    ++ended_jobs_;
    done(std::move(outcome));
  });
  return pin;
}

void Rewriter::hold_objects(Callback<Pin> held) {
  thread_->post([this, held = std::move(held)]() mutable {
    {
      const std::scoped_lock lock(holds_->mutex);
      ++holds_->count;
    }
    held(Pin(holds_.get(), [holds = holds_](const void*) {
      // The jobs only post, and the lock keeps the rewriter from going meanwhile.
      const std::scoped_lock lock(holds->mutex);
      if (--holds->count > 0) return;
      for (Job& job : std::exchange(holds->waiting, {})) job();
    }));
    ++ended_jobs_;
  });
}

bool Rewriter::are_objects_held() const {
  const std::scoped_lock lock(holds_->mutex);
  return holds_->count > 0;
}

void Rewriter::with_consumption(const Streams& streams, Callback<Consumption> work) {
  const bool is_needed = std::ranges::any_of(
      streams, [](const auto& stream) { return stream->config.drops_consumed; });
  run_with_consumption(is_needed, std::move(work));
}

void Rewriter::run_with_consumption(bool is_needed, Callback<Consumption> work) {
  auto post = [this, is_needed, ended = ended_jobs_.load(),
               work = std::move(work)](Consumption consumption) mutable {
    thread_->post([this, is_needed, ended, work = std::move(work),
                   consumption = std::move(consumption)]() mutable {
      // While this waited for another job, a group may have come, or gone back to older records.
      if (is_needed && ended != ended_jobs_) return run_with_consumption(true, std::move(work));
      work(std::move(consumption));
      ++ended_jobs_;
    });
  };
  if (is_needed) return host_.gather_consumption(std::move(post));
  post({});
}

Status Rewriter::apply_configs(Streams streams, const Consumption& consumption, bool is_forced) {
  std::ranges::sort(streams, {}, &catalog::Stream::id);
  Status outcome;
  Streams compacting;
  // Retention is quick, so it all goes first, while what is known of consumers is fresh.
  for (const auto& [shard, keys] : keys_by_shard(streams)) {
    note(outcome, site_.survey(shard, keys, [&](const std::vector<Surveyed>& partitions) {
      std::vector<shard::EncodedEntry> trims;
      for (const Surveyed& partition : partitions) {
        const StreamHandle& stream =
            *std::ranges::lower_bound(streams, partition.key.stream, {}, &catalog::Stream::id);
        if (has_retention(stream->config))
          note(outcome, retain(stream, partition, consumption, trims));
        if (stream->config.compacts && may_need_compaction(partition) &&
            (compacting.empty() || compacting.back() != stream))
          compacting.push_back(stream);
      }
      return site_.commit(shard, std::move(trims));
    }));
  }
  std::ranges::sort(compacting, {}, &catalog::Stream::id);
  compacting.erase(std::ranges::unique(compacting).begin(), compacting.end());
  for (const StreamHandle& stream : compacting) {
    if (!is_forced && damaged_.contains(stream->id)) continue;
    Status compacted = compact(stream, is_forced);
    // Tombstones go only at a horizon after the removal of what they delete.
    if (compacted && is_forced) compacted = compact(stream, false);
    if (!compacted && compacted.error().code == ErrorCode::damaged) damaged_.insert(stream->id);
    note(outcome, std::move(compacted));
  }
  return outcome;
}

Status Rewriter::retain(const StreamHandle& stream, const Surveyed& partition,
                        const Consumption& consumption, std::vector<shard::EncodedEntry>& trims) {
  WEIR_LET(start, retained_from(site_, partition, stream->config, consumption));
  // A user may have lifted the limit meanwhile.
  if (start > partition.held.first && host_.is_current(stream))
    trims.emplace_back(shard::entry::Trim{partition.key, start});
  return {};
}

Status Rewriter::compact(const StreamHandle& stream, bool is_forced) {
  WEIR_LET(horizon, site_.oldest_cut());
  const Compaction compaction{site_, stream->config, std::move(horizon), site_.runtime.wall_time()};
  Status outcome;
  for (const catalog::Segment& segment : stream->segments) {
    Rewrite rewrite{segment.shard, keys_of(stream->id, segment),
                    std::bind_front(&Compaction::make_editor, &compaction),
                    [&] { return host_.is_current(stream); }};
    // The horizon stays where it is, so each turn leaves less to do.
    for (bool is_first = true; !rewrite.keys.empty() && rewrite.is_still_wanted();
         is_first = false) {
      const auto add_due = [&](const std::vector<Surveyed>& partitions) {
        for (const Surveyed& partition : partitions) {
          note(outcome,
               compaction.is_due(partition, is_forced || !is_first).transform([&](bool is_due) {
                 if (is_due) rewrite.keys.push_back(partition.key);
               }));
        }
        return Status();
      };
      WEIR_TRY(site_.survey(segment.shard, std::exchange(rewrite.keys, {}), add_due));
      if (Status rewritten = rewrite.run(site_, packs_); !rewritten) {
        note(outcome, std::move(rewritten));
        break;
      }
    }
  }
  return outcome;
}

void Rewriter::gather_waste() {
  for (const auto& shard : site_.shards) {
    const auto waste =
        site_.runtime.await<shard::Waste>([&](auto done) { shard->take_waste(std::move(done)); });
    waste_.discarded_bytes += waste.discarded_bytes;
    waste_.sparse_bytes += waste.sparse_bytes;
  }
}

Result<bool> Rewriter::reclaim_if_due() {
  const Instant now = site_.runtime.now();
  gather_waste();
  WEIR_LET(local_files, site_.sources().directory.list());
  regrouping_.note(now, host_.appended_bytes(), std::move(local_files));
  const bool is_much =
      waste_.discarded_bytes + waste_.sparse_bytes >= site_.journal_file_bytes / 16;
  const bool is_overdue =
      waste_.discarded_bytes > 0 && now - last_reclaimed_ >= host_.max_reclaim_delay;
  if (are_objects_held() || !(is_much || is_overdue || regrouping_.is_due())) return true;

  Reclaimer::Goal goal{background_dead_part};
  if (!regrouping_.is_due()) return reclaim(goal);
  goal.regroups = std::bind_front(&Regrouping::takes, &regrouping_);
  // Other jobs wait for this one.
  goal.regroups_until = now + std::min<Duration>(host_.interval, max_regrouping_turn);
  Result<bool> is_done = reclaim(goal);
  if (is_done ? *is_done : is_done.error().code == ErrorCode::damaged) regrouping_.catch_up();
  return is_done;
}

Result<bool> Rewriter::reclaim(const Reclaimer::Goal& goal) {
  // A remote store is swept by the hour, but only a crash leaves half a file in a directory.
  tier2::ObjectStore& store = site_.sources().store;
  if (!store.is_remote() && !has_swept_)
    has_swept_ = store.sweep(shard::objects_folder).has_value();
  Result<bool> reclaimed = reclaimer_.run(goal);
  if (!reclaimed && reclaimed.error().code != ErrorCode::damaged) return reclaimed;
  // Damage seldom mends soon, so it is tried again only when the next turn is overdue.
  waste_ = {.discarded_bytes = reclaimed ? 0U : 1U};
  gather_waste();
  // The files that it has just sealed are sparse, and must not make it run for ever.
  waste_.sparse_bytes = 0;
  last_reclaimed_ = site_.runtime.now();
  return reclaimed;
}

}  // namespace weir::rewriter
