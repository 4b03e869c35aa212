#include "http/origin.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>

namespace weir::http {
namespace {

bool is_own_host(std::string_view authority, std::span<const std::string> host_names) {
  in6_addr address{};
  if (authority.starts_with('[')) {
    const std::string literal(authority.substr(1, authority.find(']') - 1));
    return ::inet_pton(AF_INET6, literal.c_str(), &address) == 1;
  }
  const std::string host = absl::AsciiStrToLower(authority.substr(0, authority.find(':')));
  return ::inet_pton(AF_INET, host.c_str(), &address) == 1 || host == "localhost" ||
         host.ends_with(".localhost") || std::ranges::any_of(host_names, [&](const auto& name) {
           return absl::EqualsIgnoreCase(name, host);
         });
}

/// A link that the user follows shows the answer to the user, and not to the page.
bool is_followed_link(const Request& request) {
  return request.method == "GET" && find(request.headers, "sec-fetch-dest") == "document";
}

}  // namespace

std::optional<std::string> find_foreign_origin(const Request& request,
                                               std::span<const std::string> host_names,
                                               bool is_on_loopback) {
  const std::string host(find(request.headers, "host").value_or(""));
  const std::optional<std::string_view> origin = find(request.headers, "origin");
  if (!host.empty() && (is_on_loopback || origin) && !is_own_host(host, host_names)) {
    return fmt::format(
        "this server is not known as '{}'; use its address, or give it that name with --advertise",
        host);
  }
  if (origin && !absl::EqualsIgnoreCase(*origin, "http://" + host) &&
      !absl::EqualsIgnoreCase(*origin, "https://" + host)) {
    return fmt::format("a web page from another origin, '{}', may not use this server", *origin);
  }
  // Browsers send no Origin when they load an image, a script or a frame.
  const std::optional<std::string_view> site = find(request.headers, "sec-fetch-site");
  if ((site == "cross-site" || site == "same-site") && !is_followed_link(request)) {
    return "a web page from another origin may not use this server";
  }
  return std::nullopt;
}

}  // namespace weir::http
