#pragma once

#include <span>

#include "http/message.hpp"

namespace weir::http {

/// Why a request may come from a web page of another origin, or nothing if it does not.
///
/// A page can also reach a port by pointing its own name at the port's address, so the name in
/// `Host` must be an address, `localhost`, or one of `host_names`. Other machines may know the
/// server by any name, so off loopback that is asked only of requests that have an `Origin`.
[[nodiscard]] std::optional<std::string> find_foreign_origin(
    const Request& request, std::span<const std::string> host_names, bool is_on_loopback);

}  // namespace weir::http
