#pragma once

#include <memory>

#include "base/result.hpp"
#include "net/listener.hpp"
#include "sql/engine.hpp"

namespace weir::pgwire {

/// Serves the Postgres protocol. Each connection has a thread, which also works on its queries, so
/// one client never waits for another's.
class Server {
 public:
  [[nodiscard]] static Result<std::unique_ptr<Server>> start(
      sql::Engine& engine, std::unique_ptr<net::Listener> listener);
  ~Server();

  /// Closes the port, cancels all queries and ends all connections. Blocks.
  void stop();

 private:
  class State;
  explicit Server(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weir::pgwire
