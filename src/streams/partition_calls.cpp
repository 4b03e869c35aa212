#include "shard/join.hpp"
#include "streams/published.hpp"
#include "streams/routing.hpp"
#include "streams/streams_state.hpp"

namespace weir::streams {
namespace {

using shard::Filter;
using shard::Located;

constexpr size_t all_bytes = std::numeric_limits<size_t>::max();

struct Search {
  PartitionRef partition;
  std::optional<Filter> filter;
  size_t max_bytes = all_bytes;
  Isolation isolation = Isolation::uncommitted;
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
      lookups.add(destination->shard, {destination->route, search.filter, search.max_bytes,
                                       &outcome, search.isolation});
    } else {
      outcome = std::unexpected(std::move(destination).error());
    }
  }
  scatter(storage, std::move(call), lookups, std::mem_fn(&shard::Shard::look_up));
}

/// Keeps the objects that a search finds from being deleted before `done` has its answer.
template <typename T>
Callback<T> reading(Storage& storage, Callback<T> done) {
  return [read = storage.reader().begin_read(), done = std::move(done)](T answer) mutable {
    read.reset();
    done(std::move(answer));
  };
}

}  // namespace

void Streams::read(const Caller& caller, const std::vector<Read>& reads, ReadOptions options,
                   Callback<std::vector<Result<Fetched>>> done) {
  struct Asked {
    PartitionKey key;
    Offset first;
    size_t max_bytes;
  };
  std::vector<Asked> asked;
  asked.reserve(reads.size());
  for (const auto& [from, selection, max_bytes] : reads) {
    asked.push_back({{from.stream->id, from.partition}, selection.offsets.first, max_bytes});
  }

  Storage& storage = *state_->storage;
  auto fetch = [&reader = storage.reader(), asked = std::move(asked), options,
                done =
                    reading(storage, std::move(done))](std::vector<Result<Located>> found) mutable {
    std::vector<shard::Reader::Read> located;
    located.reserve(found.size());
    for (size_t index = 0; index < found.size(); ++index) {
      const auto [key, first, max_bytes] = asked[index];
      Result<Located>& one = found[index];
      if (one && ((first < one->held.first && !options.cut.undecided) || first > one->held.end)) {
        one = fail(ErrorCode::offset_out_of_range, "offset {} is outside the partition's {} to {}",
                   first, one->held.first, one->held.end);
      }
      located.push_back({std::move(one), max_bytes, key});
    }
    reader.read(std::move(located), options.max_bytes, options.isolation, std::move(done));
  };
  const auto search_at = [&](size_t index) {
    const Read& read = reads[index];
    return Search{read.from, Filter{read.selection, options.cut},
                  std::min(read.max_bytes, options.max_bytes), options.isolation};
  };
  locate(storage, caller, reads.size(), search_at, std::move(fetch));
}

Pin Streams::watch(const Caller& caller, const std::vector<Awaited>& awaited, Job ready,
                   Isolation isolation) {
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
    state_->storage->shard(id).watch(std::move(group), isolation, watch);
  return watch;
}

void Streams::offsets(const Caller& caller, const std::vector<PartitionRef>& partitions,
                      Callback<std::vector<Result<Holding>>> done) {
  locate(
      *state_->storage, caller, partitions.size(),
      [&](size_t index) { return Search{partitions[index]}; },
      [done = std::move(done)](const std::vector<Result<Located>>& found) mutable {
        std::vector<Result<Holding>> ranges;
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
                 done = reading(*state_->storage, std::move(done))](
                    std::vector<Result<Located>> found) mutable {
    if (!found.front()) return done(std::unexpected(std::move(found.front()).error()));
    reader.find_timestamp(std::move(*found.front()), least, std::move(done));
  };
  locate(
      *state_->storage, caller, 1, [&](size_t) { return Search{partition, Filter{}}; },
      std::move(search));
}

void Streams::producers(const Caller& caller, PartitionRef partition,
                        Callback<Result<std::vector<ProducerState>>> done) {
  auto destination = find_destination(caller, partition);
  if (!destination) return done(std::unexpected(std::move(destination).error()));
  state_->storage->shard(destination->shard).list_producers(destination->route, std::move(done));
}

void Streams::revisions(const Caller& caller, const Stream& stream,
                        Callback<Result<std::vector<std::vector<Revision>>>> done) {
  if (auto known = find_destination(caller, {&stream, PartitionId(0)}); !known)
    return done(std::unexpected(std::move(known).error()));
  auto found = std::make_shared<std::vector<std::vector<Revision>>>(stream.partition_count());
  const auto ask = [&](unsigned index, Callback<Status> answered) {
    const catalog::Segment& segment = stream.segments[index];
    state_->storage->shard(segment.shard)
        .survey(shard::keys_of({stream.id, segment.first_partition, segment.partition_count}),
                [found, answered = std::move(answered)](
                    Result<std::vector<shard::Surveyed>> surveyed) mutable {
                  answered(surveyed.transform([&](std::vector<shard::Surveyed>& partitions) {
                    for (shard::Surveyed& one : partitions)
                      (*found)[one.key.partition.value] = std::move(one.revisions);
                  }));
                });
  };
  shard::join_all(stream.segments.size(), ask,
                  [found, done = std::move(done)](const Status& status) mutable {
                    done(status.transform([&] { return std::move(*found); }));
                  });
}

void Streams::end_transaction(const Marker& marker, const std::vector<PartitionKey>& partitions,
                              Callback<Status> done) {
  ByShard<shard::Route> routes(partitions.size());
  state_->catalog->view([&](const catalog::Catalog& catalog) {
    for (const PartitionKey& key : partitions) {
      const StreamHandle stream = catalog.find(key.stream);
      const catalog::Segment* const segment = stream ? stream->segment_of(key.partition) : nullptr;
      if (segment != nullptr) routes.add(segment->shard, {key, segment->leader_epoch});
    }
  });
  std::vector<shard::Cuts::Part> parts;
  for (auto& [id, group] : routes.groups())
    parts.push_back({&state_->storage->shard(id), std::move(group)});
  state_->storage->cuts().end_transaction(marker, std::move(parts), std::move(done));
}

void Streams::cut(Callback<Result<Cut>> done) {
  state_->storage->cuts().take(state_->storage->shards(), std::move(done));
}

void Streams::slice(const Caller& caller, const Stream& stream, Cut cut, Selection selection,
                    size_t slice_bytes, Callback<Result<std::vector<Slice>>> done) {
  const auto search_at = [&](size_t index) {
    return Search{{&stream, PartitionId(static_cast<int32_t>(index))}, Filter{selection, cut}};
  };
  locate(*state_->storage, caller, stream.partition_count(), search_at,
         [&reader = state_->storage->reader(), slice_bytes,
          done = reading(*state_->storage, std::move(done))](
             std::vector<Result<Located>> found) mutable {
           reader.slice(std::move(found), slice_bytes, std::move(done));
         });
}

void Streams::trim(const Caller& caller, PartitionRef partition, Offset start,
                   Callback<Status> done) {
  auto destination = find_destination(caller, partition);
  if (!destination) return done(std::unexpected(std::move(destination).error()));
  if (Status allowed = check_not_published(*partition.stream, "trim"); !allowed)
    return done(std::move(allowed));
  state_->storage->shard(destination->shard).trim(destination->route, start, std::move(done));
}

}  // namespace weir::streams
