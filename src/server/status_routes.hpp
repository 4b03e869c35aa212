#pragma once

#include "base/limits.hpp"
#include "http/routes.hpp"
#include "net/address.hpp"

namespace weir::server {

/// What a client needs in order to use this server.
struct Advertisement {
  net::Address kafka;
  net::Address sql;
  Limits limits;
};

/// `/ready` and `/v1/server`.
[[nodiscard]] http::Routes status_routes(const Advertisement& advertisement);

}  // namespace weir::server
