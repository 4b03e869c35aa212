#include "rewriter/rewriter.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "rewriter/compaction.hpp"

namespace weir::rewriter {
namespace {

using catalog::StreamHandle;

constexpr double background_dead_part = 1.0 / 2;
constexpr double vacuum_dead_part = 1.0 / 8;

std::vector<PartitionKey> keys_of(StreamId stream, const catalog::Segment& segment) {
  return shard::keys_of({stream, segment.first_partition, segment.partition_count});
}

/// Keeps the first failure.
void note(Status& outcome, Status status) {
  if (outcome) outcome = std::move(status);
}

}  // namespace

Rewriter::Rewriter(Site site, Host host)
    : site_(std::move(site)),
      host_(std::move(host)),
      last_reclaimed_(site_.runtime.now()),
      thread_(site_.runtime.make_executor("weir-rewriter", 1, Urgency::background)) {
  site_.is_cancelled = [this] { return is_stopping_ || (interest_ && interest_->expired()); };
  schedule();
}

Rewriter::~Rewriter() { stop(); }

void Rewriter::stop() {
  is_stopping_ = true;
  thread_->stop();
}

void Rewriter::schedule() {
  thread_->post_after(host_.interval, [this] {
    if (site_.runtime.now() >= retry_damaged_) {
      damaged_.clear();
      retry_damaged_ = site_.runtime.now() + host_.max_reclaim_delay;
    }
    Streams streams = host_.list_streams();
    std::erase_if(streams, [](const StreamHandle& stream) {
      return stream->dropped_at || (!has_retention(stream->config) && !stream->config.compacts);
    });
    with_consumption(streams, [this, streams](const Consumption& consumption) {
      Status outcome = apply_configs(streams, consumption, false);
      note(outcome, reclaim(false));
      if (!outcome && !is_stopping_) {
        log::error("cannot apply retention or compaction, or free space; this will be tried again",
                   {{"error", outcome.error().message}});
      }
      schedule();
    });
  });
}

Pin Rewriter::vacuum(Streams streams, Callback<Status> done) {
  Pin pin = std::make_shared<bool>();
  auto work = [this, streams, interest = std::weak_ptr(pin),
               done = std::move(done)](const Consumption& consumption) mutable {
    interest_ = interest;
    Status outcome = apply_configs(streams, consumption, true);
    note(outcome, site_.go_on().and_then([this] { return reclaim(true); }));
    interest_.reset();
    done(std::move(outcome));
  };
  with_consumption(streams, std::move(work));
  return pin;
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

Status Rewriter::apply_configs(const Streams& streams, const Consumption& consumption,
                               bool is_forced) {
  Status outcome;
  // Retention is quick, so it all goes first, while what is known of consumers is fresh.
  for (const StreamHandle& stream : streams) {
    if (has_retention(stream->config)) note(outcome, retain(stream, consumption));
  }
  for (const StreamHandle& stream : streams) {
    if (!stream->config.compacts || (!is_forced && damaged_.contains(stream->id))) continue;
    Status compacted = compact(stream, is_forced);
    // Tombstones go only at a horizon after the removal of what they delete.
    if (compacted && is_forced) compacted = compact(stream, false);
    if (!compacted && compacted.error().code == ErrorCode::damaged) damaged_.insert(stream->id);
    note(outcome, std::move(compacted));
  }
  return outcome;
}

Status Rewriter::retain(const StreamHandle& stream, const Consumption& consumption) {
  Status outcome;
  for (const catalog::Segment& segment : stream->segments) {
    WEIR_TRY(site_.survey(
        segment.shard, keys_of(stream->id, segment), [&](const std::vector<Surveyed>& partitions) {
          std::vector<shard::EncodedEntry> trims;
          for (const Surveyed& partition : partitions) {
            note(outcome, retained_from(site_, partition, stream->config, consumption)
                              .transform([&](Offset start) {
                                if (start > partition.held.first)
                                  trims.emplace_back(shard::entry::Trim{partition.key, start});
                              }));
          }
          // A user may have lifted the limit meanwhile.
          return host_.is_current(stream) ? site_.commit(segment.shard, std::move(trims))
                                          : Status();
        }));
  }
  return outcome;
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

Status Rewriter::reclaim(bool is_forced) {
  gather_waste();
  const bool is_much =
      waste_.discarded_bytes + waste_.sparse_bytes >= site_.journal_file_bytes / 16;
  const bool is_overdue = waste_.discarded_bytes > 0 &&
                          site_.runtime.now() - last_reclaimed_ >= host_.max_reclaim_delay;
  if (!is_forced && !is_much && !is_overdue) return {};
  Status reclaimed = reclaimer_.run(is_forced ? vacuum_dead_part : background_dead_part);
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
