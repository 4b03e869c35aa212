#pragma once

#include <string>

#include "net/address.hpp"

namespace weir::cli {

struct ServerDescription {
  net::Address kafka;
  net::Address sql;
  size_t max_batch_bytes = 0;
};

/// Asks the server at `url` for its other addresses, and waits a while for one that is starting.
[[nodiscard]] Result<ServerDescription> discover(std::string url);

}  // namespace weir::cli
