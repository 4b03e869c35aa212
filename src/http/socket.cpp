#include "http/socket.hpp"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace weir::http {

Socket::~Socket() { ::close(descriptor_); }

bool Socket::wait_for(short events, Instant deadline) const {
  while (true) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - system_runtime().now()).count();
    pollfd wanted{.fd = descriptor_, .events = events};
    const int ready = ::poll(&wanted, 1, static_cast<int>(std::max<int64_t>(left, 0)));
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

size_t Socket::receive(std::span<char> to, Instant deadline) const {
  while (system_runtime().now() < deadline && wait_for(POLLIN, deadline)) {
    const ssize_t received = ::recv(descriptor_, to.data(), to.size(), MSG_DONTWAIT);
    if (received >= 0) return received;
    if (errno != EAGAIN && errno != EINTR) break;
  }
  return 0;
}

bool Socket::send(ByteView first, ByteView second, ByteView third) const {
  std::array parts{first, second, third};
  while (!std::ranges::all_of(parts, &ByteView::empty)) {
    std::array<iovec, parts.size()> vectors{};
    std::ranges::transform(parts, vectors.begin(), [](ByteView part) {
      return iovec{const_cast<char*>(part.data()), part.size()};
    });
    const msghdr message{.msg_iov = vectors.data(), .msg_iovlen = vectors.size()};
    const ssize_t sent = ::sendmsg(descriptor_, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 &&
        (errno != EAGAIN || !wait_for(POLLOUT, system_runtime().now() + client_timeout))) {
      return false;
    }
    size_t left = std::max<ssize_t>(sent, 0);
    for (ByteView& part : parts) {
      const size_t taken = std::min(left, part.size());
      part.remove_prefix(taken);
      left -= taken;
    }
  }
  return true;
}

bool Socket::has_hung_up(Duration patience) const {
  return wait_for(POLLRDHUP, system_runtime().now() + patience);
}

void Socket::shut_down(int direction) const { ::shutdown(descriptor_, direction); }

bool Socket::is_on_loopback() const {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } local{};
  socklen_t size = sizeof local;
  if (::getsockname(descriptor_, &local.any, &size) != 0) return true;
  if (local.any.sa_family == AF_INET)
    return ntohl(local.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  const in6_addr& address = local.v6.sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&address) ||
         (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
}

}  // namespace weir::http
