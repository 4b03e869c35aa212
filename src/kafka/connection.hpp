#pragma once

#include <coroutine>
#include <memory>
#include <string>

#include "base/runtime.hpp"
#include "kafka/inbox.hpp"
#include "kafka/outbox.hpp"
#include "net/listener.hpp"

namespace weir::kafka {

class FetchSession;
class Worker;

/// One client's socket: reads requests, starts their handlers, and answers in order. It lives while
/// a read, a write or a handler is under way. Only its worker's thread may use it.
///
/// Produce requests overlap while they wait for the disk. Any other request runs alone, so it sees
/// the effect of all those before it.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  static constexpr auto progress_interval = std::chrono::milliseconds(500);

  [[nodiscard]] static std::shared_ptr<Connection> open(Worker& worker, net::Accepted accepted);
  explicit Connection(Worker& worker);
  ~Connection();

  /// Sends what can be sent, starts the requests that can start, and reads on if there is room.
  void advance();
  /// Closes a connection that has held memory for too long without moving its bytes.
  void check_progress(bool memory_is_short);
  void close();
  /// Closes, and logs why. The protocol has no other answer to a request that cannot be read.
  void refuse(std::string_view reason);

  void answer(uint64_t place, kafka_wire::Writer response);
  /// Lets the next request start before the one at `place` is answered.
  void let_next_start(uint64_t place);
  /// Resumes `handler` at `deadline`, at `wake` or on closing, whichever is first.
  void sleep_until(Instant deadline, std::coroutine_handle<> handler);
  void wake();

  [[nodiscard]] bool is_open() const { return is_open_; }
  [[nodiscard]] Worker& worker() const { return worker_; }
  [[nodiscard]] const Caller& caller() const { return caller_; }
  [[nodiscard]] const std::string& client_host() const { return client_host_; }
  [[nodiscard]] std::unique_ptr<FetchSession>& fetch_session() { return fetch_session_; }
  /// Keeps the share sessions that fetch on this connection, and is dropped the moment it closes.
  [[nodiscard]] Pin& share_sessions() { return share_sessions_; }

 private:
  struct Socket;

  void advance_later();
  void advance_now();
  [[nodiscard]] bool start_request();
  [[nodiscard]] bool has_room_for_request() const;
  void read();
  void write();

  Worker& worker_;
  Caller caller_;
  std::string client_host_;
  std::optional<Reservation> seat_;
  Inbox inbox_;
  Outbox outbox_;
  ConnectionMemory::Charge backlog_;
  std::unique_ptr<FetchSession> fetch_session_;
  Pin share_sessions_;
  std::unique_ptr<Socket> socket_;

  /// The request that keeps later ones from starting.
  std::optional<uint64_t> blocking_place_;
  bool is_open_ = true;
  bool will_advance_ = false;
  bool is_reading_ = false;
  bool awaits_memory_ = false;
  bool awaits_socket_ = false;
  size_t moved_bytes_ = 0;
  Duration stalled_for_{};
};

}  // namespace weir::kafka
