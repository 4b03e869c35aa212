#pragma once

#include "api/api.hpp"

/// The groups of routes, a file to each.
namespace weir::api {

[[nodiscard]] std::vector<http::Route> subject_routes(const Services& services);
[[nodiscard]] std::vector<http::Route> schema_routes(const Services& services);
[[nodiscard]] std::vector<http::Route> policy_routes(const Services& services);

/// An OpenAPI 3.1 document.
[[nodiscard]] std::string describe(const http::Routes& routes, std::string_view version);

}  // namespace weir::api
