#pragma once

#include "http/routes.hpp"

namespace weir::streams {
class Streams;
}
namespace weir::registry {
class Service;
}
namespace weir::ingest {
class Committer;
}
namespace weir::workflows {
class Service;
}
namespace weir::sql {
class Engine;
}

/// What the HTTP port offers: the schema registry, records and SQL.
namespace weir::api {

/// They must outlive the last request.
struct Services {
  streams::Streams& streams;
  registry::Service& registry;
  ingest::Committer& committer;
  sql::Engine& engine;
  workflows::Service& workflows;
  bool creates_on_first_use = true;
};

/// Adds every route, and last `/v1/openapi.json`, which also describes those that were there.
void add_routes(http::Routes& routes, const Services& services, std::string_view version);

}  // namespace weir::api
