#pragma once

#include <memory>

#include "base/result.hpp"
#include "kafka/services.hpp"
#include "net/address.hpp"
#include "net/listener.hpp"

namespace weir::kafka {

struct Options {
  /// Where clients are told to find this server.
  net::Address advertised;
  /// Connections are spread over this many threads.
  unsigned threads = 1;
  /// Whether asking for a missing topic's metadata may create it.
  bool creates_on_first_use = true;
};

/// Serves the Kafka protocol.
class Server {
 public:
  /// Starts accepting connections.
  [[nodiscard]] static Result<std::unique_ptr<Server>> start(
      const Services& services, std::unique_ptr<net::Listener> listener, const Options& options);
  /// Destroy the server only once the services have stopped, and before they are destroyed.
  ~Server();

  /// Closes the listener and every connection. Blocks. Callbacks may still arrive.
  void stop();

 private:
  struct State;
  explicit Server(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weir::kafka
