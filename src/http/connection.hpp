#pragma once

#include <atomic>
#include <mutex>

#include "base/memory.hpp"
#include "http/routes.hpp"
#include "http/socket.hpp"

namespace weir::http {

/// What all the connections of a server share. Thread-safe.
struct Site {
  /// The names by which the server may be called, besides addresses and `localhost`.
  const std::vector<std::string> host_names;
  const size_t max_request_bytes;
  MemoryBudget& memory;
  /// The part of `memory` that requests' bodies may take together.
  MemoryBudget body_memory{memory.largest_wait_bytes()};
  /// Null while the server is starting or stopping.
  std::atomic<const Routes*> routes;
  std::atomic<bool> is_stopping;
};

/// Reads a client's requests, and answers each before it reads the next.
class Connection final : private Exchange {
 public:
  Connection(int descriptor, Site& site);
  ~Connection() override;

  /// Blocks until the connection has ended.
  void serve();

  /// These are for any thread.
  [[nodiscard]] const Socket& socket() const { return socket_; }
  [[nodiscard]] bool is_handling() const { return is_handling_; }
  [[nodiscard]] bool is_abandoned() const override { return is_abandoned_; }
  void abandon();

 private:
  struct Incoming;
  /// A failure is the answer to give. Its status is 0 if there is nobody to give it to.
  using Progress = std::expected<void, Response>;

  [[nodiscard]] const Request& request() const override;
  [[nodiscard]] bool send_part(Response& response) override;
  [[nodiscard]] bool has_sent_part() const override;
  [[nodiscard]] Pin when_abandoned(std::function<void()> react) override;

  [[nodiscard]] std::expected<Response, Response> answer();
  [[nodiscard]] Progress read_head();
  [[nodiscard]] Progress read_body(const Route& route);
  [[nodiscard]] Progress make_room(const Route& route, size_t bytes);
  /// Gives the parser some input, and first waits for more if it needs that.
  [[nodiscard]] Progress parse_some(Instant deadline);
  [[nodiscard]] std::string head_of(const Response& response) const;
  /// Whether the connection can go on.
  [[nodiscard]] bool finish(Response& response);

  const Socket socket_;
  Site& site_;
  const bool is_on_loopback_ = socket_.is_on_loopback();
  const std::unique_ptr<char[]> buffer_;
  /// The part of `buffer_` that the parser has not taken.
  ByteView buffered_;
  std::unique_ptr<Incoming> incoming_;

  std::atomic<bool> is_handling_;
  std::atomic<bool> is_abandoned_;
  /// Guards `reaction_`.
  std::mutex mutex_;
  std::function<void()> reaction_;
};

}  // namespace weir::http
