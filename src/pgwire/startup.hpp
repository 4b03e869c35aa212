#pragma once

#include <cstdint>
#include <variant>

#include "dialect/settings.hpp"
#include "pgwire/channel.hpp"

namespace weir::pgwire {

/// Lets a second connection cancel a session's query.
struct CancelKey {
  int32_t process_id = 0;
  int32_t secret = 0;

  bool operator==(const CancelKey&) const = default;
};

/// Declines encryption and agrees on the protocol version. The outcome is the key of a cancel
/// request, or the settings with which the client wants a session.
[[nodiscard]] sql::Outcome<std::variant<CancelKey, sql::Settings>> read_startup(Channel& channel);

}  // namespace weir::pgwire
