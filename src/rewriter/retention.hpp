#pragma once

#include <map>
#include <string>

#include "catalog/config.hpp"
#include "rewriter/site.hpp"

namespace weir::rewriter {

/// How far groups have read.
class Consumption {
 public:
  void add(const std::string& group, const PartitionKey& key, Offset offset);

  /// Every group that reads any partition of the stream has passed the records below this.
  /// Zero if there is no such group.
  [[nodiscard]] Offset consumed_below(const PartitionKey& key) const;

 private:
  /// By stream, group and partition.
  std::map<StreamId, std::map<std::string, std::map<PartitionId, Offset>>> positions_;
};

[[nodiscard]] bool has_retention(const catalog::StreamConfig& config);

/// The first offset that the partition has to keep. Each limit drops records by itself, in whole
/// batches but for consumption, and none drops part of an open transaction.
[[nodiscard]] Result<Offset> retained_from(const Site& site, const Surveyed& partition,
                                           const catalog::StreamConfig& config,
                                           const Consumption& consumption);

}  // namespace weir::rewriter
