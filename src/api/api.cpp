#include "api/data_routes.hpp"
#include "api/parts.hpp"
#include "api/registry_protocol.hpp"

namespace weir::api {

void add_routes(http::Routes& routes, const Services& services, std::string_view version) {
  routes.add({.name = "Records and SQL", .checks_query = true},
             {listing_route(services), append_route(services), read_route(services),
              changes_route(services), sql_route(services)});
  routes.add(registry_family, subject_routes(services));
  routes.add(registry_family, schema_routes(services));
  routes.add(registry_family, policy_routes(services));

  auto description = std::make_shared<std::string>();
  routes.add({"Server"},
             {{"GET",
               "/v1/openapi.json",
               "Describes every route",
               {},
               "",
               "Object",
               [description](http::Exchange&) { return http::Response{.body = *description}; }}});
  *description = describe(routes, version);
}

}  // namespace weir::api
