#pragma once

#include <absl/container/flat_hash_map.h>

#include <bitset>
#include <vector>

#include "shard/requests.hpp"

namespace duckdb {
class BufferManager;
}

namespace weir::sql_streams {

/// Some of a stream's records, at about a bit for each offset near one of them. It counts against
/// the memory of queries. Threads may share it while none adds.
class RowSet {
 public:
  explicit RowSet(duckdb::BufferManager& memory) : memory_(memory) {}
  RowSet(const RowSet&) = delete;
  RowSet& operator=(const RowSet&) = delete;
  ~RowSet();

  /// Throws if memory has run out.
  void add(PartitionId partition, Offset offset);
  /// Comes between adding and `narrow`.
  void seal();

  [[nodiscard]] bool contains(PartitionId partition, Offset offset) const {
    const auto block = blocks_.find(Place(partition, offset.value / block_offsets));
    return block != blocks_.end() &&
           block->second[static_cast<size_t>(offset.value % block_offsets)];
  }
  /// A part of `range`, perhaps empty, that has all of the set's records in it.
  [[nodiscard]] shard::OffsetRange narrow(PartitionId partition, shard::OffsetRange range) const;
  /// Visits the records of a sealed set by partition, then by offset.
  void for_each(auto visit) const {
    for (const Place& place : places_) {
      const Block& block = blocks_.at(place);
      for (int64_t bit = 0; bit < block_offsets; ++bit) {
        if (block[static_cast<size_t>(bit)])
          visit(place.first, Offset(place.second * block_offsets + bit));
      }
    }
  }

 private:
  static constexpr int64_t block_offsets = 1024;
  using Place = std::pair<PartitionId, int64_t>;
  using Block = std::bitset<block_offsets>;

  duckdb::BufferManager& memory_;
  size_t reserved_bytes_ = 0;
  absl::flat_hash_map<Place, Block> blocks_;
  /// In order.
  std::vector<Place> places_;
};

}  // namespace weir::sql_streams
