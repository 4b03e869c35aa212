#pragma once

#include <absl/container/inlined_vector.h>

#include "catalog/catalog.hpp"
#include "streams/storage.hpp"

/// How a call that names partitions reaches their shards.
namespace weir::streams {

struct Destination {
  ShardId shard;
  shard::Route route;
};

/// Only the server can get hold of an internal stream, so its handle is permission enough.
inline bool is_internal(const Stream& stream) { return stream.tenant == catalog::system_tenant; }

inline Result<Destination> find_destination(const Caller& caller, const PartitionRef& partition) {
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

}  // namespace weir::streams
