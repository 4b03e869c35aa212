#include "pgwire/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

namespace weir::pgwire {
namespace {

using sql::Condition;
using sql::Outcome;
using Clock = std::chrono::steady_clock;

constexpr size_t length_bytes = sizeof(uint32_t);
/// PostgreSQL's own limit.
constexpr size_t max_startup_bytes = 10'000;
constexpr auto startup_packet_time = std::chrono::seconds(10);
constexpr auto message_time = std::chrono::seconds(60);

}  // namespace

Outcome<ByteView> Channel::read_startup_packet() {
  const Deadline deadline = Clock::now() + startup_packet_time;
  WEIR_LET(header, take(length_bytes, deadline));
  const size_t length = load_big_endian<uint32_t>(header.data());
  if (length < 2 * length_bytes || length > max_startup_bytes) {
    return refuse(Condition::protocol_violation,
                  "invalid length of startup packet; this port speaks the Postgres protocol");
  }
  return take(length - length_bytes, deadline);
}

Outcome<Message> Channel::read_message() {
  if (read_failure_) return std::unexpected(*read_failure_);
  Outcome<Message> message = read_next();
  if (!message) read_failure_ = message.error();
  return message;
}

std::unexpected<sql::Failure> Channel::give_up(std::unexpected<sql::Failure> reason) {
  read_failure_ = reason.error();
  return reason;
}

bool Channel::has_sync_after(size_t executes) const {
  for (ByteView rest = buffered_; rest.size() > length_bytes;) {
    const char type = rest.front();
    if (type == 'S') return true;
    if (type == 'E' ? executes-- == 0 : !std::string_view("DCH").contains(type)) return false;
    rest.remove_prefix(
        std::min<size_t>(rest.size(), size_t{1} + load_big_endian<uint32_t>(&rest[1])));
  }
  return false;
}

bool Channel::await_input(std::chrono::milliseconds timeout) const {
  if (has_buffered_input() || read_failure_) return true;
  pollfd readable{.fd = descriptor_, .events = POLLIN};
  return ::poll(&readable, 1, static_cast<int>(timeout.count())) != 0;
}

Outcome<Message> Channel::read_next() {
  Bytes().swap(large_body_);
  large_body_memory_.clear();
  if (is_broken_) return refuse(Condition::protocol_violation, "connection to client lost");
  WEIR_LET(first_byte, take(1, std::nullopt));
  const char type = first_byte[0];
  // Mostly the whole message is there already, and reading the clock would cost more than taking
  // it.
  const bool is_whole = buffered_.size() >= length_bytes &&
                        buffered_.size() >= load_big_endian<uint32_t>(buffered_.data());
  const Deadline deadline = is_whole ? Deadline() : Clock::now() + message_time;
  WEIR_LET(header, take(length_bytes, deadline));
  const size_t length = load_big_endian<uint32_t>(header.data());
  if (length < length_bytes || length > engine_.limits().max_request_bytes) {
    return refuse(Condition::protocol_violation,
                  "invalid message length {}; max_request_bytes is {}", length,
                  engine_.limits().max_request_bytes);
  }
  if (length - length_bytes > sizeof buffer_) {
    return read_large(type, length - length_bytes, deadline);
  }
  WEIR_LET(body, take(length - length_bytes, deadline));
  return Message{type, body};
}

/// Memory is taken as the bytes arrive, so a false length costs nothing.
Outcome<Message> Channel::read_large(char type, size_t length, Deadline deadline) {
  Message message{type};
  while (length > 0) {
    WEIR_LET(part, take(std::min(length, sizeof buffer_), deadline));
    length -= part.size();
    if (!message.body) continue;
    if (auto memory = engine_.hold(part.size())) {
      large_body_memory_.push_back(std::move(*memory));
      large_body_ += part;
    } else {
      message.body = std::unexpected(memory.error());
      Bytes().swap(large_body_);
      large_body_memory_.clear();
    }
  }
  if (message.body) message.body = large_body_;
  return message;
}

Outcome<ByteView> Channel::take(size_t bytes, Deadline deadline) {
  while (buffered_.size() < bytes) WEIR_TRY(receive(deadline));
  const ByteView taken = buffered_.substr(0, bytes);
  buffered_.remove_prefix(bytes);
  return taken;
}

Outcome<void> Channel::receive(Deadline deadline) {
  if (deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now());
    pollfd readable{.fd = descriptor_, .events = POLLIN};
    const int ready = left.count() > 0 ? ::poll(&readable, 1, static_cast<int>(left.count())) : 0;
    if (ready == 0) return refuse(Condition::protocol_violation, "timed out within a message");
    if (ready < 0 && errno == EINTR) return {};
  }
  const size_t kept = buffered_.size();
  std::memmove(buffer_, buffered_.data(), kept);
  const ssize_t received = ::recv(descriptor_, buffer_ + kept, sizeof buffer_ - kept, 0);
  buffered_ = {buffer_, kept + std::max<ssize_t>(received, 0)};
  if (received > 0 || (received < 0 && errno == EINTR)) return {};
  return refuse(Condition::protocol_violation, "unexpected end of input");
}

bool Channel::flush() {
  for (ByteView rest = output_.view(); !rest.empty() && !is_broken_;) {
    const ssize_t sent = ::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL);
    is_broken_ = sent < 0 && errno != EINTR;
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  output_.clear();
  return !is_broken_;
}

}  // namespace weir::pgwire
