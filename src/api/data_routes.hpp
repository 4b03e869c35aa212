#pragma once

#include "api/api.hpp"

/// The routes for records and SQL.
namespace weir::api {

/// A body is sent in parts from this size on. Until then a failure can still get its status.
constexpr size_t part_bytes = 1 * mib;

[[nodiscard]] http::Route listing_route(const Services& services);
[[nodiscard]] http::Route append_route(const Services& services);
[[nodiscard]] http::Route read_route(const Services& services);
[[nodiscard]] http::Route changes_route(const Services& services);
[[nodiscard]] http::Route sql_route(const Services& services);

}  // namespace weir::api
