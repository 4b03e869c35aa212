#pragma once

#include <map>
#include <set>

#include "sql_streams/offset_set.hpp"

namespace weir::sql_streams {

/// The offsets of one stream that inference has been through. Each record among them was inferred
/// from, was aborted, or belongs to a transaction that is remembered here. Not thread-safe.
class Coverage {
 public:
  explicit Coverage(StreamId stream) : stream_(stream) {}

  /// Notes that `run` was read at `cut`, which left out the transactions that it had undecided.
  void add(PartitionId partition, shard::OffsetRange run, const shard::Cut& cut);
  void clear() { partitions_.clear(); }

  /// The least offset from `offset` on that may hold a record which `cut` sees and inference has
  /// not. It takes back what was read around a transaction that has since ended.
  [[nodiscard]] Offset next_missing(PartitionId partition, Offset offset, const shard::Cut& cut);

  [[nodiscard]] size_t size_bytes() const;

  struct Partition {
    OffsetSet covered;
    /// The first offsets of the transactions that were left out.
    std::set<Offset> passed_over;
  };
  /// For storing and loading.
  [[nodiscard]] std::map<PartitionId, Partition>& partitions() { return partitions_; }

 private:
  StreamId stream_;
  std::map<PartitionId, Partition> partitions_;
};

}  // namespace weir::sql_streams
