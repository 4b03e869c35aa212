#include "sql_streams/coverage.hpp"

#include <algorithm>

#include "shard/aborts.hpp"

namespace weir::sql_streams {
namespace {

/// The first offsets of the partition's undecided transactions, which tell them apart.
std::set<Offset> undecided_firsts(const shard::Cut& cut, shard::PartitionKey key) {
  std::set<Offset> firsts;
  for (const shard::OpenTransaction& transaction : shard::undecided_in(cut, key)) {
    firsts.insert(transaction.first_offset);
  }
  return firsts;
}

}  // namespace

void Coverage::add(PartitionId partition, shard::OffsetRange run, const shard::Cut& cut) {
  Partition& state = partitions_[partition];
  state.covered.add(run);
  const std::set<Offset> undecided = undecided_firsts(cut, {stream_, partition});
  state.passed_over.insert(undecided.begin(), undecided.lower_bound(run.end));
}

Offset Coverage::next_missing(PartitionId partition, Offset offset, const shard::Cut& cut) {
  const auto found = partitions_.find(partition);
  if (found == partitions_.end()) return offset;
  auto& [covered, passed_over] = found->second;
  if (!passed_over.empty()) {
    const std::set<Offset> undecided = undecided_firsts(cut, {stream_, partition});
    const auto ended = std::ranges::find_if_not(
        passed_over, [&](Offset first) { return undecided.contains(first); });
    if (ended != passed_over.end()) {
      covered.remove_from(*ended);
      passed_over.erase(ended, passed_over.end());
    }
  }
  return covered.next_missing(offset);
}

size_t Coverage::size_bytes() const {
  constexpr size_t node_bytes = 48;
  size_t total = 0;
  for (const auto& [partition, state] : partitions_) {
    total += state.covered.size_bytes() + (state.passed_over.size() + 2) * node_bytes;
  }
  return total;
}

}  // namespace weir::sql_streams
