#pragma once

#include <memory>

#include "http/routes.hpp"
#include "net/listener.hpp"

namespace weir::http {

/// Serves HTTP/1.1 on a thread of its own. The size of a request, the time that a client may take
/// over it and the number of connections are all bounded.
class Server {
 public:
  [[nodiscard]] static Result<std::unique_ptr<Server>> start(
      Routes routes, std::unique_ptr<net::Listener> listener);
  /// Closes the port and every connection. No handler may respond afterwards.
  ~Server();

 private:
  struct State;
  explicit Server(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weir::http
