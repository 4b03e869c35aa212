#pragma once

#include <functional>
#include <memory>

#include "base/event_loop.hpp"
#include "net/address.hpp"

namespace weir::net {

/// A connected TCP socket with Nagle's algorithm off. The receiver must close `descriptor`,
/// usually by assigning it to an Asio socket on the loop of its choice.
struct Accepted {
  int descriptor = -1;
  bool is_ipv6 = false;
};

/// Accepts TCP connections on a thread of its own.
class Listener {
 public:
  /// Binds at once, so that a port in use is reported before any other work. Port 0 picks a free
  /// one. An address beyond loopback is refused unless `beyond_loopback` allows it.
  [[nodiscard]] static Result<std::unique_ptr<Listener>> bind(const Address& address,
                                                              bool beyond_loopback);
  /// Closes the port. `accepted` is not called afterwards.
  ~Listener();

  /// The host as given, with the port that was bound.
  [[nodiscard]] const Address& address() const;

  /// Starts listening, and calls `accepted` on the listener's thread for each connection.
  [[nodiscard]] Status start(std::function<void(Accepted)> accepted);

 private:
  struct State;
  explicit Listener(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weir::net
