#include "shard/watches.hpp"

namespace weir::shard {

void Watches::add(const PartitionKey& key, Offset awaited, const std::shared_ptr<Watch>& watch) {
  if (additions_until_sweep_-- == 0) sweep();
  by_partition_[key].push_back({awaited, watch});
}

void Watches::notify_all(const PartitionRange& range) {
  for (int32_t index = 0; index < range.count; ++index) {
    notify({range.stream, range.first + index}, Offset::max());
  }
}

void Watches::notify_waiting(const PartitionKey& key, Offset end) {
  const auto found = by_partition_.find(key);
  if (found == by_partition_.end()) return;
  std::erase_if(found->second, [end](const Waiter& waiter) {
    if (waiter.awaited >= end) return false;
    if (const auto watch = waiter.watch.lock()) watch->fire();
    return true;
  });
  if (found->second.empty()) by_partition_.erase(found);
}

void Watches::sweep() {
  constexpr size_t least_additions = 4096;
  additions_until_sweep_ = least_additions;
  absl::erase_if(by_partition_, [this](auto& entry) {
    std::erase_if(entry.second, [](const Waiter& waiter) { return waiter.watch.expired(); });
    additions_until_sweep_ += entry.second.size();
    return entry.second.empty();
  });
}

}  // namespace weir::shard
