#pragma once

#include <atomic>

#include "base/limits.hpp"
#include "http/routes.hpp"
#include "net/address.hpp"

namespace weir::server {

enum class Phase { starting, ready, stopping };

/// What a client needs in order to use this server.
struct Advertisement {
  net::Address kafka;
  net::Address sql;
  Limits limits;
};

/// `/ready` and `/v1/server`, which answer 503 unless `phase`, which must outlive them, is ready.
[[nodiscard]] http::Routes status_routes(const std::atomic<Phase>& phase,
                                         const Advertisement& advertisement);

}  // namespace weir::server
