#include "shard/shard.hpp"

#include <fmt/format.h>

#include "base/document.hpp"

namespace weir::shard {
namespace {

/// Sealing a file encodes the open partitions, so their number follows its size.
constexpr size_t file_bytes_per_open_partition = 8 * kib;

Holding holding_of(const Partition& partition) {
  return {{partition.start, partition.durable_end},
          std::max(partition.start, partition.durable_stable)};
}

}  // namespace

Result<std::unique_ptr<Shard>> Shard::open(const Services& services, ShardId id) {
  Checkpoints& checkpoints = services.archiver.checkpoints(id);
  WEIR_LET(images, checkpoints.load());
  Result<Partitions> restored =
      Partitions::restore(std::move(images), checkpoints.point().position.time,
                          services.journal.file_bytes / file_bytes_per_open_partition);
  if (!restored) return damaged(checkpoints.describe(), restored.error().message);
  Partitions& partitions = *restored;
  WEIR_LET(start, journal::recover(services.journal.directory, checkpoints.point().position,
                                   [&](const auto& entry) {
                                     partitions.close_surplus();
                                     return partitions.apply(entry);
                                   }));
  services.journal.clock.observe(start.time);
  return std::unique_ptr<Shard>(new Shard(services, id, std::move(partitions), start));
}

Shard::Shard(const Services& services, ShardId id, Partitions partitions,
             const journal::Position& start)
    : thread_(services.journal.runtime.make_executor(fmt::format("weir-shard-{}", id), 1,
                                                     Urgency::prompt)),
      disk_thread_(services.journal.runtime.make_executor(fmt::format("weir-disk-{}", id), 1,
                                                          Urgency::prompt)),
      state_{std::move(partitions)},
      committer_(services.journal, services.settings, *thread_, *disk_thread_, start, state_,
                 services.archiver),
      markers_(services.journal.runtime, *thread_, state_, committer_) {}

Shard::~Shard() { stop(); }

void Shard::stop() {
  thread_->stop();
  disk_thread_->stop();
}

template <typename Work>
void Shard::run(Work job) {
  thread_->post([this, job = std::move(job)]() mutable {
    job();
    state_.partitions.close_surplus();
  });
}

void Shard::append(std::vector<BatchWrite> writes, journal::Priority priority, Job done) {
  run([this, writes = std::move(writes), priority, done = std::move(done)]() mutable {
    committer_.append(std::move(writes), priority, std::move(done));
  });
}

void Shard::trim(const Route& route, Offset start, Callback<Status> done) {
  run([this, route, start, done = std::move(done)]() mutable {
    const Result<Located> located = locate({route});
    if (!located) return done(std::unexpected(located.error()));
    if (start > located->held.end) {
      return done(fail(ErrorCode::offset_out_of_range, "cannot trim to offset {}: the end is {}",
                       start, located->held.end));
    }
    committer_.commit({EncodedEntry(entry::Trim{route.key, start})}, std::move(done));
  });
}

void Shard::look_up(std::vector<Lookup> lookups, Job done) {
  run([this, lookups = std::move(lookups), done = std::move(done)]() mutable {
    const bool waits = std::ranges::any_of(
        lookups, [this](const Lookup& lookup) { return markers_.has_unsynced(lookup.route.key); });
    auto answer = [this, lookups = std::move(lookups),
                   done = std::move(done)](const Status&) mutable {
      for (const Lookup& lookup : lookups) *lookup.outcome = locate(lookup);
      done();
    };
    // So whoever has been told of a commit finds it.
    if (waits) return committer_.when_durable(std::move(answer));
    answer({});
  });
}

Result<Located> Shard::locate(const Lookup& lookup) {
  WEIR_TRY(state_.fences.check(lookup.route));
  const Partition& partition = state_.partitions.view(lookup.route.key);
  Located located{holding_of(partition)};
  Holding& held = located.held;
  if (!lookup.filter) {
    held.bytes = partition.extents.bytes_from(held.first);
    return located;
  }
  located.filter = *lookup.filter;
  const bool ends_at_stable =
      lookup.isolation == Isolation::stable ||
      (lookup.isolation == Isolation::committed && !located.filter.cut.undecided);
  OffsetRange& offsets = located.filter.selection.offsets;
  offsets = {std::max(offsets.first, held.first),
             std::min(offsets.end, ends_at_stable ? held.stable : held.end)};
  if (offsets.first >= offsets.end) return located;
  located.extents = partition.extents.select(located.filter, lookup.max_bytes);
  located.backlog_bytes = partition.extents.bytes_from(offsets.first);
  if (lookup.isolation != Isolation::uncommitted) {
    located.aborts =
        partition.extents.select(aborts_of(offsets, held.end), std::numeric_limits<size_t>::max());
  }
  return located;
}

void Shard::watch(std::vector<AwaitedOffset> awaited, Isolation isolation,
                  std::weak_ptr<Watch> weak_watch) {
  run([this, awaited = std::move(awaited), wants_stable = isolation != Isolation::uncommitted,
       weak_watch = std::move(weak_watch)] {
    const std::shared_ptr<Watch> watch = weak_watch.lock();
    if (!watch || watch->has_fired()) return;
    for (const auto& [route, offset] : awaited) {
      const Holding held = holding_of(state_.partitions.view(route.key));
      if (!state_.fences.check(route) || offset < (wants_stable ? held.stable : held.end))
        return watch->fire();
      (wants_stable ? state_.stable_watches : state_.watches).add(route.key, offset, watch);
      if (markers_.has_unsynced(route.key)) committer_.when_durable([](const Status&) {});
    }
  });
}

void Shard::list_producers(const Route& route, Callback<Result<std::vector<ProducerState>>> done) {
  run([this, route, done = std::move(done)]() mutable {
    if (Status owned = state_.fences.check(route); !owned)
      return done(std::unexpected(owned.error()));
    const Partition& partition = state_.partitions.view(route.key);
    std::vector<ProducerState> states = partition.producers.list();
    for (const Transactions::Open& open : partition.transactions.open()) {
      const auto state = std::ranges::lower_bound(states, open.producer, {}, &ProducerState::id);
      if (state != states.end() && state->id == open.producer) state->open_from = open.first_offset;
    }
    yield_when_durable(std::move(states), std::move(done));
  });
}

void Shard::catch_up(Callback<Result<std::vector<OpenTransaction>>> done) {
  thread_->post([this, done = std::move(done)]() mutable {
    yield_when_durable(state_.partitions.undecided(), std::move(done));
  });
}

template <typename T>
void Shard::yield_when_durable(T value, Callback<Result<T>> done) {
  committer_.when_durable(
      [value = std::move(value), done = std::move(done)](Status status) mutable {
        done(std::move(status).transform([&] { return std::move(value); }));
      });
}

void Shard::end_transaction(const Marker& marker, std::vector<Route> routes,
                            Callback<Status> done) {
  run([this, marker, routes = std::move(routes), done = std::move(done)]() mutable {
    markers_.end_transaction(marker, std::move(routes), std::move(done));
  });
}

void Shard::survey(std::vector<PartitionKey> keys, Callback<Result<std::vector<Surveyed>>> done) {
  run([this, keys = std::move(keys), done = std::move(done)]() mutable {
    std::vector<Surveyed> surveyed;
    surveyed.reserve(keys.size());
    for (const PartitionKey& key : keys) {
      const Partition& partition = state_.partitions.view(key);
      const std::span<const Extent> extents = partition.extents.resident();
      const Holding held{{partition.start, partition.end},
                         std::max(partition.start, partition.stable()),
                         partition.extents.bytes_from(partition.start)};
      surveyed.push_back({key,
                          held,
                          {extents.begin(), extents.end()},
                          partition.extents.frozen_count(),
                          partition.compaction,
                          partition.tombstones_time,
                          partition.revisions});
    }
    yield_when_durable(std::move(surveyed), std::move(done));
  });
}

void Shard::commit(std::vector<EncodedEntry> entries, Callback<Status> done) {
  run([this, entries = std::move(entries), done = std::move(done)]() mutable {
    committer_.commit(std::move(entries), std::move(done));
  });
}

void Shard::seal_file(Callback<Result<Sealed>> done) {
  thread_->post(
      [this, done = std::move(done)]() mutable { committer_.seal_file(std::move(done)); });
}

void Shard::take_waste(Callback<Waste> done) {
  thread_->post([this, done = std::move(done)]() mutable {
    done({state_.partitions.take_discarded_bytes(), committer_.take_sparse_bytes()});
  });
}

void Shard::seal(std::vector<Departure> departures,
                 Callback<Result<std::vector<PartitionImage>>> done) {
  thread_->post([this, departures = std::move(departures), done = std::move(done)]() mutable {
    std::vector<PartitionImage> images;
    for (const auto& [range, next_epoch] : departures) {
      fence(range, next_epoch, Fences::Reason::moved);
      for (int32_t index = 0; index < range.count; ++index) {
        PartitionImage image = state_.partitions.image_of({range.stream, range.first + index});
        if (!image.state.empty()) images.push_back(std::move(image));
      }
    }
    yield_when_durable(std::move(images), std::move(done));
  });
}

void Shard::adopt(const std::vector<PartitionImage>& images, Callback<Status> done) {
  std::vector<EncodedEntry> entries;
  entries.reserve(images.size());
  for (const auto& [key, state] : images) entries.emplace_back(entry::Adopt{key, state});
  commit(std::move(entries), std::move(done));
}

void Shard::list_partitions(Callback<std::vector<PartitionKey>> done) {
  thread_->post([this, done = std::move(done)]() mutable { done(state_.partitions.keys()); });
}

void Shard::list_changed(LogicalTime since, Callback<std::vector<StreamId>> done) {
  thread_->post([this, since, done = std::move(done)]() mutable {
    done(state_.partitions.changed_after(since));
  });
}

void Shard::release(const std::vector<PartitionKey>& keys, Callback<Status> done) {
  // On a full disk the entries may be refused.
  thread_->post([this, keys] {
    for (const PartitionKey& key : keys) state_.partitions.disown(key);
  });
  std::vector<EncodedEntry> entries;
  entries.reserve(keys.size());
  for (const auto& [stream, partition] : keys)
    entries.emplace_back(entry::Release{{stream, partition, 1}});
  commit(std::move(entries), std::move(done));
}

void Shard::suspend(const PartitionRange& range, LeaderEpoch least, Callback<Status> done) {
  thread_->post([this, range, least, done = std::move(done)]() mutable {
    fence(range, least, Fences::Reason::dropped);
    done({});
  });
}

void Shard::drop(const PartitionRange& range, Callback<Status> done) {
  run([this, range, done = std::move(done)]() mutable {
    fence(range, LeaderEpoch::max(), Fences::Reason::dropped);
    committer_.commit({EncodedEntry(entry::Release{range})}, std::move(done));
  });
}

void Shard::refuse_more() {
  thread_->post([this] { committer_.refuse_more(); });
}

void Shard::fence(const PartitionRange& range, LeaderEpoch least, Fences::Reason reason) {
  state_.fences.raise(range, least, reason);
  state_.watches.notify_all(range);
  state_.stable_watches.notify_all(range);
}

}  // namespace weir::shard
