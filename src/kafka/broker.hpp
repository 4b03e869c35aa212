#pragma once

#include "base/memory.hpp"
#include "kafka/connection_memory.hpp"
#include "kafka/services.hpp"
#include "net/address.hpp"
#include "streams/streams.hpp"

namespace weir::kafka {

/// What all connections share. To clients the server is a cluster of this one broker.
struct Broker : Services {
  static constexpr int32_t node_id = 1;

  const net::Address advertised;
  const bool creates_on_first_use = true;
  const Limits limits = streams.options().limits;
  ConnectionMemory memory{streams.memory()};
  /// Bounds the number of connections, each of which holds a small block even when idle.
  MemoryBudget seats{streams.memory().capacity_bytes() / 8};
  /// The most that fetch sessions may take of the server's budget.
  MemoryBudget session_memory{streams.memory().capacity_bytes() / 32};
};

}  // namespace weir::kafka
