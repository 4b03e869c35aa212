#include "groups/service.hpp"
#include "queues/dispatcher.hpp"
#include "shard/join.hpp"

namespace weir::queues {

/// Gives a group its start in the partitions that are new to it, on behalf of one fetch.
struct Dispatcher::Placing {
  std::weak_ptr<Fetch> fetch;
  GroupKey group;
  std::vector<std::pair<streams::StreamHandle, PartitionId>> partitions;
  uint64_t erasures = 0;
  std::vector<Result<Offset>> starts = std::vector<Result<Offset>>(partitions.size());

  [[nodiscard]] PartitionKey key(size_t index) const {
    return {partitions[index].first->id, partitions[index].second};
  }
  [[nodiscard]] streams::PartitionRef at(size_t index) const {
    return {partitions[index].first.get(), partitions[index].second};
  }
};

void Dispatcher::place(Fetch& fetch,
                       std::vector<std::pair<streams::StreamHandle, PartitionId>> partitions) {
  fetch.takes_one_partition = true;
  const auto placing = std::make_shared<Placing>(fetch.weak_from_this(), fetch.session.group,
                                                 std::move(partitions), ledger_.erasures());
  // State without a group could be neither listed nor deleted, and would hold back retention.
  auto checked = back_on<Code>(thread_, [this, placing](Code code) {
    if (code != Code::group_id_not_found) return find_starts(placing);
    std::ranges::fill(placing->starts, fail(ErrorCode::unknown_partition,
                                            "there is no such share group; join it first"));
    store_starts(placing);
  });
  groups_.submit(placing->group, [placing, checked = std::move(checked)](
                                     groups::Coordinator& coordinator, Instant) mutable {
    checked(coordinator.check_share_group(placing->group));
  });
}

void Dispatcher::find_starts(const std::shared_ptr<Placing>& placing) {
  using Start = catalog::GroupConfig::Start;
  using Holdings = std::vector<Result<streams::Holding>>;
  const Caller caller{placing->group.tenant};
  const auto config = streams_.group_config(caller, placing->group.name);
  const Timestamp least = streams_.runtime().wall_time() + -config->share_start_duration.count();
  auto search = [this, placing, caller, least](unsigned index, Callback<Status> done) {
    if (!placing->starts[index]) return done({});
    streams_.find_timestamp(
        caller, placing->at(index), least,
        [placing, index, done = std::move(done)](const auto& found) mutable {
          Result<Offset>& start = placing->starts[index];
          start = found.transform([&](auto record) { return record ? record->offset : *start; });
          done({});
        });
  };
  auto then = [this, placing, search, start = config->share_start](const Holdings& holdings) {
    for (size_t index = 0; index < holdings.size(); ++index) {
      // All of an added partition came after the group's start, whenever it is first fetched.
      const auto [stream, partition] = placing->key(index);
      const bool is_added =
          partition >= ledger_.first_added(placing->group, stream).value_or(PartitionId::max());
      const bool takes_all = start == Start::earliest || (start == Start::latest && is_added);
      placing->starts[index] = holdings[index].transform(
          [&](const auto& held) { return takes_all ? held.first : held.end; });
    }
    if (start != Start::by_duration) return store_starts(placing);
    shard::join_all(
        holdings.size(), search,
        back_on<Status>(thread_, [this, placing](const Status&) { store_starts(placing); }));
  };
  std::vector<streams::PartitionRef> partitions;
  partitions.reserve(placing->partitions.size());
  for (size_t index = 0; index < placing->partitions.size(); ++index) {
    partitions.push_back(placing->at(index));
  }
  streams_.offsets(caller, partitions, back_on<Holdings>(thread_, std::move(then)));
}

void Dispatcher::store_starts(const std::shared_ptr<Placing>& placing) {
  const std::shared_ptr<Fetch> fetch = placing->fetch.lock();
  if (!fetch) return;
  // The group may have been deleted since it was checked.
  if (placing->erasures != ledger_.erasures()) return advance(*fetch);
  std::vector<std::weak_ptr<Queue>> queues;
  for (size_t index = 0; index < placing->starts.size(); ++index) {
    const QueueKey key{placing->group, placing->key(index)};
    if (ledger_.find(key.group, key.partition) == nullptr) {
      const Status put = ledger_.check_room(key.group, 1)
                             .and_then([&] { return placing->starts[index]; })
                             .transform([&](Offset start) { ledger_.put(key, start); });
      if (!put) fetch->answer->reply.deliveries[key.partition].failure = put.error();
    }
    if (Queue* const queue = ledger_.find(key.group, key.partition)) {
      queues.push_back(queue->weak_from_this());
    }
  }
  ledger_.when_durable(placing->group, [this, placing, queues](const Status& status) {
    const std::shared_ptr<Fetch> waiting = placing->fetch.lock();
    for (const std::weak_ptr<Queue>& entry : queues) {
      const std::shared_ptr<Queue> queue = entry.lock();
      if (queue && status) queue->is_placed = true;
      if (queue && !status && waiting) {
        waiting->answer->reply.deliveries[queue->key.partition].failure = status.error();
      }
    }
    if (waiting) advance(*waiting);
  });
}

}  // namespace weir::queues
