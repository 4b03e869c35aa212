#pragma once

#include <string>

#include "net/address.hpp"

namespace weir::cli {

struct ServerDescription {
  net::Address kafka;
  net::Address sql;
  size_t max_batch_bytes = 0;
};

struct HttpAnswer {
  long status = 0;
  std::string body;
};

/// Fails only if there is no answer.
[[nodiscard]] Result<HttpAnswer> http_get(const std::string& url, const std::string& path);

/// Asks the server at `url` for its other addresses, and waits a while for one that is starting.
[[nodiscard]] Result<ServerDescription> discover(const std::string& url);

}  // namespace weir::cli
