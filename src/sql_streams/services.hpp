#pragma once

#include "sql_streams/group_listing.hpp"

namespace weir::ingest {
class Committer;
}
namespace weir::registry {
class Service;
}
namespace weir::streams {
class Streams;
}

namespace weir::sql {

/// The parts of a server that SQL works on. They outlive the engine.
struct Services {
  streams::Streams& streams;
  registry::Service& registry;
  ingest::Committer& committer;
  GroupListing groups;
};

}  // namespace weir::sql
