#pragma once

#include <span>

#include "base/bytes.hpp"
#include "base/runtime.hpp"

namespace weir::http {

/// How long a client may keep the server waiting.
constexpr std::chrono::seconds client_timeout(60);

/// A connected socket whose calls block, but not for ever. It closes the descriptor.
class Socket {
 public:
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(const Socket&) = delete;
  ~Socket();

  /// How many bytes came. None means the end of the input, a failure or the deadline.
  [[nodiscard]] size_t receive(std::span<char> to, Instant deadline) const;
  /// False if the client has gone, or reads nothing for `client_timeout`.
  [[nodiscard]] bool send(ByteView first, ByteView second = {}, ByteView third = {}) const;

  /// Waits up to `patience` for that to be so. Thread-safe, as is `shut_down`.
  [[nodiscard]] bool has_hung_up(Duration patience = {}) const;
  /// Takes a direction as shutdown(2) does.
  void shut_down(int direction) const;
  /// Whether the client connected to a loopback address.
  [[nodiscard]] bool is_on_loopback() const;

 private:
  [[nodiscard]] bool wait_for(short events, Instant deadline) const;

  const int descriptor_;
};

}  // namespace weir::http
