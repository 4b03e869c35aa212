#pragma once

#include "shard/requests.hpp"

namespace weir::sql_streams {

struct HistoryRun {
  PartitionId partition;
  shard::OffsetRange offsets;
};

}  // namespace weir::sql_streams
