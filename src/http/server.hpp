#pragma once

#include <memory>

#include "base/memory.hpp"
#include "http/routes.hpp"
#include "net/listener.hpp"

namespace weir::http {

struct Options {
  /// The names by which the server may be called, besides addresses and `localhost`.
  std::vector<std::string> host_names;
  size_t max_request_bytes = 0;
};

/// Serves HTTP/1.1, with a thread for each connection. The size of a request, the time that a
/// client may take over it and the number of connections are all bounded.
class Server {
 public:
  /// It answers 503 until `serve`.
  [[nodiscard]] static Result<std::unique_ptr<Server>> start(
      std::unique_ptr<net::Listener> listener, MemoryBudget& memory, Options options);
  /// Closes the port and every connection.
  ~Server();

  /// Call it once.
  void serve(Routes routes);
  /// Abandons the requests under way and waits for their handlers. It answers 503 from then on.
  void stop();

 private:
  class State;
  explicit Server(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weir::http
