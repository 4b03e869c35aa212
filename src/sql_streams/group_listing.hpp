#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "catalog/stream.hpp"

namespace weir::sql {

/// A consumer group or a share group, as `weir_groups` shows it.
struct ListedGroup {
  struct Partition {
    catalog::StreamHandle stream;
    PartitionId id;
    /// The group has no use for the records below this.
    std::optional<Offset> committed;
    /// Set if it is not the distance to the end, as in a share group that has settled later
    /// records.
    std::optional<int64_t> lag;
    std::vector<std::string> members;
  };

  std::string name;
  std::string type;
  std::string state;
  size_t member_count = 0;
  std::vector<Partition> partitions;
};

/// Gives the caller's groups. It may block, and is called on any thread that runs a query.
using GroupListing = std::function<std::vector<ListedGroup>(const Caller&)>;

}  // namespace weir::sql
