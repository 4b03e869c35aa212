#include <absl/container/inlined_vector.h>

#include "record/validation.hpp"
#include "streams/streams_state.hpp"

namespace weir::streams {
namespace {

using shard::Filter;
using shard::Located;

constexpr size_t all_bytes = std::numeric_limits<size_t>::max();

struct Destination {
  ShardId shard;
  shard::Route route;
};

/// Only the server can get hold of an internal stream, so its handle is permission enough.
bool is_internal(const Stream& stream) { return stream.tenant == catalog::system_tenant; }

Result<Destination> find_destination(const Caller& caller, const PartitionRef& partition) {
  const Stream& stream = *partition.stream;
  if (stream.tenant != caller.tenant && !is_internal(stream)) {
    return fail(ErrorCode::unknown_stream, "there is no stream {}", stream.id);
  }
  const catalog::Segment* const segment = stream.segment_of(partition.partition);
  if (segment == nullptr) {
    return fail(ErrorCode::unknown_partition, "stream {} has no partition {}; it has 0 to {}",
                stream.name, partition.partition, stream.partition_count() - 1);
  }
  return Destination{segment->shard, {{stream.id, partition.partition}, segment->leader_epoch}};
}

/// The items of one call, sorted by shard.
template <typename Item>
class ByShard {
 public:
  explicit ByShard(size_t item_count) : item_count_(item_count) {}

  void add(ShardId shard, Item item) {
    auto group = std::ranges::find(groups_, shard, &Group::first);
    if (group == groups_.end()) {
      group = groups_.emplace(groups_.end(), shard, std::vector<Item>());
      // The first few shards get room for all; a call that spans many has few items for each.
      if (groups_.size() <= 2) group->second.reserve(item_count_);
    }
    group->second.push_back(std::move(item));
  }

  using Group = std::pair<ShardId, std::vector<Item>>;
  [[nodiscard]] std::span<Group> groups() { return groups_; }

 private:
  size_t item_count_;
  absl::InlinedVector<Group, 2> groups_;
};

/// The outcomes of one call, which its shards fill in side by side.
template <typename T>
struct Gathering {
  std::vector<Result<T>> outcomes;
  Callback<std::vector<Result<T>>> done;
  std::atomic<size_t> shards_left;
};

/// Calls `send(shard, items, job)` for each shard, and completes the call when all jobs have run.
template <typename T, typename Item, typename Send>
void scatter(Storage& storage, std::shared_ptr<Gathering<T>> call, ByShard<Item>& items,
             Send send) {
  call->shards_left = items.groups().size();
  if (items.groups().empty()) return call->done(std::move(call->outcomes));
  for (auto& [shard, group] : items.groups()) {
    send(storage.shard(shard), std::move(group), Job([call] {
           if (--call->shards_left == 0) call->done(std::move(call->outcomes));
         }));
  }
}

struct Search {
  PartitionRef partition;
  std::optional<Filter> filter;
  size_t max_bytes = all_bytes;
};

/// Asks the shards about `count` partitions; `search_at(index)` gives each `Search`.
template <typename SearchAt>
void locate(Storage& storage, const Caller& caller, size_t count, SearchAt search_at,
            Callback<std::vector<Result<Located>>> done) {
  auto call =
      std::make_shared<Gathering<Located>>(std::vector<Result<Located>>(count), std::move(done));
  ByShard<shard::Lookup> lookups(count);
  for (size_t index = 0; index < count; ++index) {
    const Search search = search_at(index);
    Result<Located>& outcome = call->outcomes[index];
    if (auto destination = find_destination(caller, search.partition)) {
      lookups.add(destination->shard,
                  {destination->route, search.filter, search.max_bytes, &outcome});
    } else {
      outcome = std::unexpected(std::move(destination).error());
    }
  }
  scatter(storage, std::move(call), lookups, std::mem_fn(&shard::Shard::look_up));
}

Result<record::TimestampRange> validate(const Append& append, const Limits& limits) {
  static constexpr Limits for_own_state{.max_batch_bytes = 1 * gib};
  return record::validate(append.batch, is_internal(*append.to.stream) ? for_own_state : limits);
}

}  // namespace

void Streams::append(const Caller& caller, const std::vector<Append>& appends,
                     Callback<std::vector<Result<Appended>>> done) {
  auto call = std::make_shared<Gathering<Appended>>(std::vector<Result<Appended>>(appends.size()),
                                                    std::move(done));
  ByShard<shard::BatchWrite> writes(appends.size());
  auto priority = journal::Priority::server;
  uint64_t bytes = 0;
  for (size_t index = 0; index < appends.size(); ++index) {
    const Append& append = appends[index];
    Result<Appended>& outcome = call->outcomes[index];
    const auto add = [&]() -> Status {
      WEIR_LET(destination, find_destination(caller, append.to));
      WEIR_LET(timestamps, validate(append, state_->options.limits));
      writes.add(destination.shard, {destination.route, append.batch, timestamps, &outcome});
      return {};
    };
    if (Status added = add(); !added) {
      outcome = std::unexpected(std::move(added).error());
    } else if (!is_internal(*append.to.stream)) {
      priority = journal::Priority::user;
      bytes += append.batch.size();
    }
  }
  state_->appended_bytes.fetch_add(bytes, std::memory_order_relaxed);
  scatter(*state_->storage, std::move(call), writes, [priority](auto& shard, auto group, Job job) {
    shard.append(std::move(group), priority, std::move(job));
  });
}

void Streams::read(const Caller& caller, const std::vector<Read>& reads, ReadOptions options,
                   Callback<std::vector<Result<Fetched>>> done) {
  std::vector<std::pair<Offset, size_t>> asked;
  asked.reserve(reads.size());
  for (const Read& read : reads) asked.emplace_back(read.selection.offsets.first, read.max_bytes);

  auto fetch = [&reader = state_->storage->reader(), asked = std::move(asked), options,
                done = std::move(done)](std::vector<Result<Located>> found) mutable {
    std::vector<shard::Reader::Read> located;
    located.reserve(found.size());
    for (size_t index = 0; index < found.size(); ++index) {
      const auto [first, max_bytes] = asked[index];
      Result<Located>& one = found[index];
      if (one && (first < one->held.first || first > one->held.end)) {
        one = fail(ErrorCode::offset_out_of_range, "offset {} is outside the partition's {} to {}",
                   first, one->held.first, one->held.end);
      }
      located.push_back({std::move(one), max_bytes});
    }
    reader.read(std::move(located), options.max_bytes, std::move(done));
  };
  const auto search_at = [&](size_t index) {
    const Read& read = reads[index];
    return Search{read.from, Filter{read.selection, options.cut},
                  std::min(read.max_bytes, options.max_bytes)};
  };
  locate(*state_->storage, caller, reads.size(), search_at, std::move(fetch));
}

Pin Streams::watch(const Caller& caller, const std::vector<Awaited>& awaited, Job ready) {
  auto watch = std::make_shared<shard::Watch>(std::move(ready));
  ByShard<shard::AwaitedOffset> offsets(awaited.size());
  for (const auto& [partition, offset] : awaited) {
    if (const auto destination = find_destination(caller, partition)) {
      offsets.add(destination->shard, {destination->route, offset});
    } else {
      watch->fire();
    }
  }
  for (auto& [id, group] : offsets.groups())
    state_->storage->shard(id).watch(std::move(group), watch);
  return watch;
}

void Streams::offsets(const Caller& caller, const std::vector<PartitionRef>& partitions,
                      Callback<std::vector<Result<OffsetRange>>> done) {
  locate(
      *state_->storage, caller, partitions.size(),
      [&](size_t index) { return Search{partitions[index]}; },
      [done = std::move(done)](const std::vector<Result<Located>>& found) mutable {
        std::vector<Result<OffsetRange>> ranges;
        ranges.reserve(found.size());
        for (const auto& located : found) {
          ranges.push_back(located.transform([](const Located& one) { return one.held; }));
        }
        done(std::move(ranges));
      });
}

void Streams::find_timestamp(const Caller& caller, PartitionRef partition,
                             std::optional<Timestamp> least,
                             Callback<Result<std::optional<TimedOffset>>> done) {
  auto search = [&reader = state_->storage->reader(), least,
                 done = std::move(done)](std::vector<Result<Located>> found) mutable {
    if (!found.front()) return done(std::unexpected(std::move(found.front()).error()));
    reader.find_timestamp(std::move(*found.front()), least, std::move(done));
  };
  locate(
      *state_->storage, caller, 1, [&](size_t) { return Search{partition, Filter{}}; },
      std::move(search));
}

void Streams::slice(const Caller& caller, const Stream& stream, Cut cut, Selection selection,
                    size_t slice_bytes, Callback<Result<std::vector<Slice>>> done) {
  const auto search_at = [&](size_t index) {
    return Search{{&stream, PartitionId(static_cast<int32_t>(index))}, Filter{selection, cut}};
  };
  locate(*state_->storage, caller, stream.partition_count(), search_at,
         [&reader = state_->storage->reader(), slice_bytes,
          done = std::move(done)](std::vector<Result<Located>> found) mutable {
           reader.slice(std::move(found), slice_bytes, std::move(done));
         });
}

void Streams::trim(const Caller& caller, PartitionRef partition, Offset start,
                   Callback<Status> done) {
  auto destination = find_destination(caller, partition);
  if (!destination) return done(std::unexpected(std::move(destination).error()));
  state_->storage->shard(destination->shard).trim(destination->route, start, std::move(done));
}

}  // namespace weir::streams
