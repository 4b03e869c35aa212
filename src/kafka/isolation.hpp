#pragma once

#include "kafka/exchange.hpp"

namespace weir::kafka {

/// What a request's isolation level asks for. Refuses the request if the protocol has no such
/// level.
[[nodiscard]] inline std::optional<streams::Isolation> isolation_of(Exchange& exchange,
                                                                    int8_t level) {
  if (level == 0) return streams::Isolation::uncommitted;
  if (level == 1) return streams::Isolation::stable;
  exchange.refuse(
      "a request's isolation level is neither 0 (read_uncommitted) nor 1 (read_committed)");
  return std::nullopt;
}

}  // namespace weir::kafka
