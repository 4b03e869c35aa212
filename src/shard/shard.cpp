#include "shard/shard.hpp"

#include <fmt/format.h>

#include "base/document.hpp"

namespace weir::shard {
namespace {

/// A file leaves the journal only after the manifest covers it. One that is in tier 2 alone and not
/// covered means that the manifest is lost or stale, and going on would overwrite history.
Status check_nothing_is_uncovered(const Shard::Services& services, const Checkpoints& checkpoints) {
  const journal::FileId next = checkpoints.position().next_file;
  char first_byte = 0;
  const Status read = services.store.read(object_name(next), 0, {&first_byte, 1});
  if (!read) return read.error().code == ErrorCode::not_found ? Status() : read;
  return damaged(checkpoints.describe(),
                 fmt::format("it is missing or out of date, for it does not cover {}",
                             services.store.describe(object_name(next))));
}

/// Loads the checkpoints, or gives a new shard its first journal file and then its first manifest.
Status load_or_begin(const Shard::Services& services, Checkpoints& checkpoints) {
  WEIR_LET(has_manifest, checkpoints.load());
  const journal::FileId next = checkpoints.position().next_file;
  WEIR_LET(files, services.journal.directory.list());
  if (!std::ranges::contains(files, next)) {
    WEIR_TRY(check_nothing_is_uncovered(services, checkpoints));
    if (has_manifest || std::ranges::contains(files, next.shard, &journal::FileId::shard))
      return {};
    WEIR_TRY(services.journal.directory.create(next));
  }
  if (has_manifest) return {};
  WEIR_TRY(services.journal.directory.open(next));
  return checkpoints.commit(checkpoints.position(), {});
}

}  // namespace

Result<std::unique_ptr<Shard>> Shard::open(const Services& services, ShardId id) {
  Checkpoints checkpoints(services.store, id);
  WEIR_TRY(load_or_begin(services, checkpoints));
  Partitions partitions;
  for (const auto& [key, state] : checkpoints.images()) {
    if (Status restored = partitions.restore(key, state); !restored) {
      return damaged(checkpoints.describe(), restored.error().message);
    }
  }
  WEIR_LET(start, journal::recover(services.journal.directory, checkpoints.position(),
                                   [&](const auto& entry) { return partitions.apply(entry); }));
  services.journal.clock.observe(start.time);

  const bool has_replayed = start.next_file != checkpoints.position().next_file;
  std::unique_ptr<Shard> shard(
      new Shard(services, id, std::move(partitions), std::move(checkpoints), start));
  if (has_replayed)
    shard->thread_->post([&opened = *shard, start] { opened.committer_.archive(start); });
  return shard;
}

Shard::Shard(const Services& services, ShardId id, Partitions partitions, Checkpoints checkpoints,
             const journal::Position& start)
    : thread_(services.journal.runtime.make_executor(fmt::format("weir-shard-{}", id), 1,
                                                     Urgency::prompt)),
      disk_thread_(services.journal.runtime.make_executor(fmt::format("weir-disk-{}", id), 1,
                                                          Urgency::prompt)),
      state_{std::move(partitions)},
      archiver_(services.archive_thread, services.journal.directory, services.store,
                std::move(checkpoints)),
      committer_(services.journal, services.settings, *thread_, *disk_thread_, start, state_,
                 archiver_) {}

Shard::~Shard() { stop(); }

void Shard::stop() {
  thread_->stop();
  disk_thread_->stop();
}

void Shard::append(std::vector<BatchWrite> writes, journal::Priority priority, Job done) {
  thread_->post([this, writes = std::move(writes), priority, done = std::move(done)]() mutable {
    committer_.append(std::move(writes), priority, std::move(done));
  });
}

void Shard::trim(const Route& route, Offset start, Callback<Status> done) {
  thread_->post([this, route, start, done = std::move(done)]() mutable {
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
  thread_->post([this, lookups = std::move(lookups), done = std::move(done)]() mutable {
    for (const Lookup& lookup : lookups) *lookup.outcome = locate(lookup);
    done();
  });
}

Result<Located> Shard::locate(const Lookup& lookup) const {
  WEIR_TRY(state_.fences.check(lookup.route));
  const Partition* const partition = state_.partitions.find(lookup.route.key);
  if (partition == nullptr) return Located{{Offset(0), Offset(0)}};
  Located located{partition->held()};
  if (lookup.filter) {
    located.filter = *lookup.filter;
    OffsetRange& offsets = located.filter.selection.offsets;
    offsets = {std::max(offsets.first, located.held.first),
               std::min(offsets.end, located.held.end)};
    if (offsets.first < offsets.end) {
      located.extents = partition->extents.select(located.filter, lookup.max_bytes);
      located.backlog_bytes = partition->extents.bytes_from(offsets.first);
    }
  }
  return located;
}

void Shard::watch(std::vector<AwaitedOffset> awaited, std::weak_ptr<Watch> weak_watch) {
  thread_->post([this, awaited = std::move(awaited), weak_watch = std::move(weak_watch)] {
    const std::shared_ptr<Watch> watch = weak_watch.lock();
    if (!watch || watch->has_fired()) return;
    for (const auto& [route, offset] : awaited) {
      const Result<Located> located = locate({route});
      if (!located || offset < located->held.end) return watch->fire();
      state_.watches.add(route.key, offset, watch);
    }
  });
}

void Shard::catch_up(Callback<Status> done) {
  thread_->post(
      [this, done = std::move(done)]() mutable { committer_.when_durable(std::move(done)); });
}

void Shard::seal(std::vector<Departure> departures,
                 Callback<Result<std::vector<PartitionImage>>> done) {
  thread_->post([this, departures = std::move(departures), done = std::move(done)]() mutable {
    std::vector<PartitionImage> images;
    for (const auto& [range, next_epoch] : departures) {
      fence(range, next_epoch);
      for (int32_t index = 0; index < range.count; ++index) {
        PartitionImage image = state_.partitions.image_of({range.stream, range.first + index});
        if (!image.state.empty()) images.push_back(std::move(image));
      }
    }
    committer_.checkpoint(
        [images = std::move(images), done = std::move(done)](Status status) mutable {
          done(std::move(status).transform([&] { return std::move(images); }));
        });
  });
}

void Shard::adopt(std::vector<PartitionImage> images, Callback<Status> done) {
  thread_->post([this, images = std::move(images), done = std::move(done)]() mutable {
    std::vector<EncodedEntry> entries;
    entries.reserve(images.size());
    for (const auto& [key, state] : images) entries.emplace_back(entry::Adopt{key, state});
    committer_.commit(std::move(entries), std::move(done));
  });
}

void Shard::list_partitions(Callback<std::vector<PartitionKey>> done) {
  thread_->post([this, done = std::move(done)]() mutable { done(state_.partitions.keys()); });
}

void Shard::release(std::vector<PartitionKey> keys, Callback<Status> done) {
  thread_->post([this, keys = std::move(keys), done = std::move(done)]() mutable {
    std::vector<EncodedEntry> entries;
    entries.reserve(keys.size());
    for (const auto& [stream, partition] : keys)
      entries.emplace_back(entry::Release{{stream, partition, 1}});
    committer_.commit(std::move(entries), std::move(done));
  });
}

void Shard::drop(const PartitionRange& range, Callback<Status> done) {
  thread_->post([this, range, done = std::move(done)]() mutable {
    fence(range, LeaderEpoch::max());
    committer_.commit({EncodedEntry(entry::Release{range})}, std::move(done));
  });
}

void Shard::close(Callback<Status> done) {
  thread_->post([this, done = std::move(done)]() mutable {
    committer_.refuse_more();
    committer_.checkpoint(std::move(done));
  });
}

void Shard::fence(const PartitionRange& range, LeaderEpoch least) {
  state_.fences.raise(range, least);
  state_.watches.notify_all(range);
}

}  // namespace weir::shard
