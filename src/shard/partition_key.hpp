#pragma once

#include <vector>

#include "base/ids.hpp"

namespace weir::shard {

struct PartitionKey {
  StreamId stream;
  PartitionId partition;

  void fields(this auto& self, auto& visit) { visit(self.stream, self.partition); }
  friend auto operator<=>(const PartitionKey&, const PartitionKey&) = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const PartitionKey& key) {
    return Hash::combine(std::move(hash), key.stream, key.partition);
  }
};

/// A partition, as a caller found it in the catalog.
struct Route {
  PartitionKey key;
  LeaderEpoch leader_epoch;
};

/// Some consecutive partitions of a stream.
struct PartitionRange {
  StreamId stream;
  PartitionId first;
  int32_t count = 0;

  [[nodiscard]] bool contains(const PartitionKey& key) const {
    return key.stream == stream && key.partition >= first && key.partition - first < count;
  }
  void fields(this auto& self, auto& visit) { visit(self.stream, self.first, self.count); }
};

[[nodiscard]] inline std::vector<PartitionKey> keys_of(const PartitionRange& range) {
  std::vector<PartitionKey> keys;
  keys.reserve(range.count);
  for (int32_t index = 0; index < range.count; ++index)
    keys.push_back({range.stream, range.first + index});
  return keys;
}

}  // namespace weir::shard
