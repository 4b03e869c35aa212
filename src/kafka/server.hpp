#pragma once

#include <memory>

#include "base/result.hpp"
#include "net/address.hpp"
#include "net/listener.hpp"
#include "streams/streams.hpp"

namespace weir::kafka {

struct Options {
  /// Where clients are told to find this server.
  net::Address advertised;
  /// Connections are spread over this many threads.
  unsigned threads = 1;
};

/// Serves streams and consumer groups over the Kafka protocol.
class Server {
 public:
  /// Loads the consumer groups and starts accepting connections. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Server>> start(
      streams::Streams& streams, std::unique_ptr<net::Listener> listener, Options options);
  /// Destroy the server only once `streams` is closed, and before `streams` is destroyed.
  ~Server();

  /// Closes the listener and every connection. Blocks. Callbacks from `streams` may still arrive.
  void stop();

 private:
  struct State;
  explicit Server(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weir::kafka
