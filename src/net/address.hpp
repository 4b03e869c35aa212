#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace weir::net {

struct Address {
  /// A name or an IP address, without brackets.
  std::string host;
  uint16_t port = 0;

  /// Reads `host:port` or `[v6-host]:port`.
  [[nodiscard]] static Result<Address> parse(std::string_view text);
  [[nodiscard]] std::string to_string() const;
};

}  // namespace weir::net
