#include "net/address.hpp"

#include <fmt/format.h>

#include <charconv>

namespace weir::net {

Result<Address> Address::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  Address address{std::string(host)};
  if (colon != std::string_view::npos && !host.empty()) {
    const std::string_view port = text.substr(colon + 1);
    const auto [end, error] = std::from_chars(port.begin(), port.end(), address.port);
    if (error == std::errc() && end == port.end()) return address;
  }
  return fail(ErrorCode::invalid_argument,
              "'{}' is not an address; write it as HOST:PORT, like 127.0.0.1:9092", text);
}

std::string Address::to_string() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

}  // namespace weir::net
