#pragma once

#include <vector>

#include "shard/sources.hpp"

namespace weir::shard {

/// The transactions that are aborted, or are to be treated so, in some offsets of one partition.
class Aborts {
 public:
  /// Finds those that have a batch in `offsets`, from the markers that `extents` lead to and that
  /// lie below `end`. Blocks.
  [[nodiscard]] static Result<Aborts> find(const Sources& sources, std::span<const Extent> extents,
                                           OffsetRange offsets, Offset end);

  /// Adds the partition's transactions that were undecided at the cut.
  void add_undecided(const Cut& cut, const PartitionKey& key);

  [[nodiscard]] bool holds(const record::Batch& batch) const;
  /// Offsets that hold all their batches: sorted, and apart from each other.
  [[nodiscard]] std::vector<OffsetRange> cover() const;
  /// In order of their first offsets.
  [[nodiscard]] std::vector<AbortedTransaction> list() const;

 private:
  struct Span {
    ProducerId producer;
    Offset first;
    Offset end;

    friend auto operator<=>(const Span&, const Span&) = default;
  };

  /// Sorted. Those of one producer do not overlap.
  std::vector<Span> spans_;
};

/// The cut's undecided transactions in one partition.
[[nodiscard]] std::span<const OpenTransaction> undecided_in(const Cut& cut,
                                                            const PartitionKey& key);

}  // namespace weir::shard
