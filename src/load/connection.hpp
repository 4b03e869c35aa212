#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "base/runtime.hpp"
#include "kafka_wire/frame.hpp"
#include "load/descriptor.hpp"
#include "net/address.hpp"

namespace weir::load {

[[nodiscard]] inline Instant now() { return std::chrono::steady_clock::now(); }

/// An encoded request, which must outlive its sending.
struct Frame {
  ByteView bytes;
  /// If set, a file that also holds the bytes, from which the kernel sends them without a copy.
  int file = -1;
  off_t file_position = 0;
};

/// A connection to a Kafka broker that never blocks. Not thread-safe.
class Connection {
 public:
  [[nodiscard]] static Result<Connection> open(const net::Address& broker);

  /// Sends what the socket takes now. `exchange` sends the rest.
  [[nodiscard]] Status send(Frame frame);
  /// The next response that has arrived whole, without its length. Valid until `exchange`.
  [[nodiscard]] std::optional<ByteView> take_response();

  /// Waits until one of the connections can move bytes, and moves them. Returns at `deadline`, if
  /// there is one; otherwise a broker that stays silent for a minute is an error.
  [[nodiscard]] static Status exchange(std::span<Connection> connections,
                                       std::optional<Instant> deadline = {});

 private:
  explicit Connection(Descriptor socket) : socket_(std::move(socket)) {}

  Status flush();
  Status receive();
  /// The size of the response at the front, length included, or 0 if that has not arrived.
  [[nodiscard]] size_t next_response_bytes() const;

  Descriptor socket_;
  std::deque<Frame> unsent_;
  Bytes received_;
  /// The part of `received_` that has arrived and not been taken.
  size_t begin_ = 0;
  size_t end_ = 0;
};

[[nodiscard]] Result<std::vector<Connection>> open_connections(const net::Address& broker,
                                                               size_t count);

/// The newest version without tagged fields, which brokers old and new all serve.
template <typename Message>
constexpr int16_t version_of = Message::api.first_flexible_version - 1;

template <typename Request>
[[nodiscard]] Bytes encode_request(const Request& request) {
  kafka_wire::Writer writer;
  kafka_wire::write_request(writer, request, version_of<Request>, 0, "weir-bench");
  return writer.flatten();
}

/// The response's views point into `frame`.
template <typename Response>
[[nodiscard]] Result<Response> decode_response(ByteView frame) {
  Response response;
  if (kafka_wire::read_response(frame, version_of<Response>, response)) return response;
  return fail(ErrorCode::io, "the broker sent a malformed {} response", Response::api.name);
}

}  // namespace weir::load
