#include "load/connection.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace weir::load {
namespace {

constexpr size_t least_buffer_bytes = 64 * kib;
constexpr size_t max_response_bytes = 512 * mib;
constexpr std::chrono::seconds longest_silence(60);

Status check_transfer(ssize_t bytes) {
  if (bytes > 0 || (bytes < 0 && errno == EAGAIN)) return {};
  return fail(ErrorCode::io, "the connection to the broker was lost: {}; see the broker's log",
              bytes == 0 ? "it was closed" : std::strerror(errno));
}

}  // namespace

Result<Connection> Connection::open(const net::Address& broker) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string port = std::to_string(broker.port);
  if (const int error = getaddrinfo(broker.host.c_str(), port.c_str(), &hints, &found)) {
    return fail(ErrorCode::unavailable, "cannot find {}: {}", broker.host, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  for (; found != nullptr; found = found->ai_next) {
    Descriptor socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    if (socket.get() >= 0 && connect(socket.get(), found->ai_addr, found->ai_addrlen) == 0 &&
        setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        fcntl(socket.get(), F_SETFL, O_NONBLOCK) == 0) {
      return Connection(std::move(socket));
    }
  }
  return fail(ErrorCode::unavailable, "cannot connect to a broker at {}: {}", broker.to_string(),
              std::strerror(errno));
}

Result<std::vector<Connection>> open_connections(const net::Address& broker, size_t count) {
  std::vector<Connection> connections;
  connections.reserve(count);
  while (connections.size() < count) {
    WEIR_LET(connection, Connection::open(broker));
    connections.push_back(std::move(connection));
  }
  return connections;
}

Status Connection::send(Frame frame) {
  unsent_.push_back(frame);
  return unsent_.size() == 1 ? flush() : Status();
}

Status Connection::flush() {
  for (; !unsent_.empty(); unsent_.pop_front()) {
    Frame& frame = unsent_.front();
    const size_t size = frame.bytes.size();
    const ssize_t sent = frame.file >= 0
                             ? sendfile(socket_.get(), frame.file, &frame.file_position, size)
                             : ::send(socket_.get(), frame.bytes.data(), size, MSG_NOSIGNAL);
    if (sent <= 0) return check_transfer(sent);
    frame.bytes.remove_prefix(sent);
    if (!frame.bytes.empty()) break;
  }
  return {};
}

size_t Connection::next_response_bytes() const {
  if (end_ - begin_ < kafka_wire::frame_length_bytes) return 0;
  return kafka_wire::frame_length_bytes + load_big_endian<uint32_t>(received_.data() + begin_);
}

Status Connection::receive() {
  if (begin_ > 0) {
    std::memmove(received_.data(), received_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  if (next_response_bytes() > max_response_bytes) {
    return fail(ErrorCode::io, "the answer is not in the Kafka protocol; check the address");
  }
  const size_t wanted_bytes = std::max(next_response_bytes(), end_) + least_buffer_bytes;
  if (received_.size() < wanted_bytes) received_.resize(wanted_bytes);
  const ssize_t got = recv(socket_.get(), received_.data() + end_, received_.size() - end_, 0);
  if (got > 0) end_ += got;
  return check_transfer(got);
}

std::optional<ByteView> Connection::take_response() {
  const size_t size = next_response_bytes();
  if (size == 0 || size > end_ - begin_) return std::nullopt;
  const ByteView response(received_.data() + begin_, size);
  begin_ += size;
  return response.substr(kafka_wire::frame_length_bytes);
}

Status Connection::exchange(std::span<Connection> connections, std::optional<Instant> deadline) {
  thread_local std::vector<pollfd> polled;
  polled.clear();
  for (const Connection& connection : connections) {
    const auto events = static_cast<short>(POLLIN | (connection.unsent_.empty() ? 0 : POLLOUT));
    polled.push_back({.fd = connection.socket_.get(), .events = events});
  }
  const Duration wait = deadline ? std::max(*deadline - now(), Duration(0)) : longest_silence;
  const timespec timeout{.tv_sec = wait / std::chrono::seconds(1),
                         .tv_nsec = (wait % std::chrono::seconds(1)).count()};
  if (ppoll(polled.data(), polled.size(), &timeout, nullptr) == 0 && !deadline) {
    return fail(ErrorCode::unavailable, "the broker has been silent for {} s; see its log",
                longest_silence.count());
  }
  for (size_t index = 0; index < polled.size(); ++index) {
    if ((polled[index].revents & ~POLLOUT) != 0) WEIR_TRY(connections[index].receive());
    if ((polled[index].revents & POLLOUT) != 0) WEIR_TRY(connections[index].flush());
  }
  return {};
}

}  // namespace weir::load
