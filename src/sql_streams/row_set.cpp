#include "sql_streams/row_set.hpp"

#include <algorithm>
#include <duckdb/storage/buffer_manager.hpp>

namespace weir::sql_streams {

RowSet::~RowSet() { memory_.FreeReservedMemory(reserved_bytes_); }

void RowSet::add(PartitionId partition, Offset offset) {
  Block& block = blocks_[Place(partition, offset.value / block_offsets)];
  block[static_cast<size_t>(offset.value % block_offsets)] = true;
  const size_t bytes = blocks_.capacity() * (sizeof(Block) + 2 * sizeof(Place));
  if (bytes <= reserved_bytes_) return;
  memory_.ReserveMemory(bytes - reserved_bytes_);
  reserved_bytes_ = bytes;
}

void RowSet::seal() {
  places_.clear();
  places_.reserve(blocks_.size());
  for (const auto& [place, block] : blocks_) places_.push_back(place);
  std::ranges::sort(places_);
}

shard::OffsetRange RowSet::narrow(PartitionId partition, shard::OffsetRange range) const {
  const auto first =
      std::ranges::lower_bound(places_, Place(partition, range.first.value / block_offsets));
  const auto end =
      std::ranges::upper_bound(places_, Place(partition, (range.end.value - 1) / block_offsets));
  if (first >= end) return {range.first, range.first};
  return {std::max(range.first, Offset(first->second * block_offsets)),
          std::min(range.end, Offset((std::prev(end)->second + 1) * block_offsets))};
}

}  // namespace weir::sql_streams
