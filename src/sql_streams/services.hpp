#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/ids.hpp"
#include "base/result.hpp"
#include "sql_streams/group_listing.hpp"

namespace weir::catalog {
struct Stream;
}
namespace weir::ingest {
class Committer;
}
namespace weir::lake {
class Lake;
}
namespace weir::registry {
class Service;
}
namespace weir::streams {
class Streams;
}
namespace weir::tables {
class Database;
}
namespace weir::views {
class Service;
}

namespace weir::workflows {
class Service;
}

namespace weir::sql {

/// Work on what is derived from a stream's records, or from those of all the caller's streams if it
/// is null. It blocks, on any thread, and gives up soon after `is_cancelled` holds.
using Upkeep = std::function<Status(const Caller&, const std::shared_ptr<const catalog::Stream>&,
                                    const std::function<bool()>& is_cancelled)>;

/// The parts of a server that SQL works on. They outlive the engine.
struct Services {
  streams::Streams& streams;
  registry::Service& registry;
  ingest::Committer& committer;
  GroupListing groups;
  /// What CHECKPOINT does, in order. Each step covers all that was committed before it began.
  std::vector<Upkeep> checkpoint_steps;
  /// What VACUUM FULL does, in order, once storage and inference have forgotten the removed
  /// records. After the last step no derived byte tells of them.
  std::vector<Upkeep> full_vacuum_steps;
  /// Null if there is no Parquet.
  lake::Lake* lake = nullptr;
  /// These are null where there are only streams.
  tables::Database* tables = nullptr;
  workflows::Service* workflows = nullptr;
  views::Service* views = nullptr;
};

}  // namespace weir::sql
