#include "kafka/connection.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/log.hpp"
#include "kafka/fetch_session.hpp"
#include "kafka/handlers.hpp"
#include "kafka/worker.hpp"

namespace weir::kafka {

namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using asio::ip::tcp;
using boost::system::error_code;
using LoopExecutor = asio::io_context::executor_type;

constexpr size_t max_requests_in_flight = 1024;
constexpr size_t max_bytes_in_flight = 32 * mib;
constexpr size_t max_bytes_in_flight_when_short = 64 * kib;
constexpr size_t max_unsent_bytes = 1 * mib;
constexpr auto memory_retry_interval = 2ms;
constexpr auto patience = 60s;
constexpr auto patience_when_short = 2s;

}  // namespace

struct Connection::Socket {
  explicit Socket(asio::io_context& context) : stream(context), alarm(context) {}

  tcp::socket::rebind_executor<LoopExecutor>::other stream;
  asio::steady_timer::rebind_executor<LoopExecutor>::other alarm;
};

std::shared_ptr<Connection> Connection::open(Worker& worker, net::Accepted accepted) {
  auto connection = std::make_shared<Connection>(worker);
  auto& stream = connection->socket_->stream;
  error_code error;
  if (stream.assign(accepted.is_ipv6 ? tcp::v6() : tcp::v4(), accepted.descriptor, error)) {
    ::close(accepted.descriptor);
    connection->refuse(error.message());
    return connection;
  }
  connection->client_host_ = stream.remote_endpoint(error).address().to_string();
  connection->seat_ = worker.broker().seats.try_reserve(BlockPool::small_bytes);
  if (!connection->seat_) {
    connection->refuse("there are too many connections for the memory budget; raise --memory");
    return connection;
  }
  // A peer that vanishes without closing would otherwise hold its socket for ever.
  std::ignore = stream.set_option(tcp::socket::keep_alive(true), error);
  connection->advance();
  return connection;
}

Connection::Connection(Worker& worker)
    : worker_(worker),
      inbox_(worker.blocks()),
      socket_(std::make_unique<Socket>(worker.loop().context())) {}

Connection::~Connection() = default;

void Connection::advance() {
  will_advance_ = true;
  for (bool started = true; started && is_open_;) {
    write();
    started = false;
    while (is_open_ && start_request()) started = true;
  }
  will_advance_ = false;
  if (is_open_ && !is_reading_ && !awaits_memory_ && !inbox_.frame()) read();
}

void Connection::advance_later() {
  if (!std::exchange(will_advance_, true)) worker_.advance_later(shared_from_this());
}

void Connection::advance_now() {
  advance_later();
  worker_.advance_connections();
}

bool Connection::start_request() {
  const auto frame = inbox_.frame();
  if (!frame || !has_room_for_request()) return false;
  const auto header = kafka_wire::read_request_header(*frame);
  if (!header) {
    refuse("a request's header is malformed");
    return false;
  }
  const Handler* handler = find_handler(*header);
  if (handler == nullptr) {
    refuse(fmt::format("version {} of API {} is not supported", header->version, header->api_key));
    return false;
  }
  if (handler->order == Order::alone && outbox_.unanswered() > 0) return false;
  if (!awaits_socket_) stalled_for_ = {};
  blocking_place_ = outbox_.expect(frame->size());
  handler->start(Exchange(shared_from_this(), *blocking_place_, *header, inbox_.pop()));
  return true;
}

bool Connection::has_room_for_request() const {
  const size_t in_flight = outbox_.unanswered_bytes();
  return !blocking_place_ && outbox_.size() < max_requests_in_flight &&
         outbox_.unsent_bytes() < max_unsent_bytes && in_flight < max_bytes_in_flight &&
         (in_flight < max_bytes_in_flight_when_short || !worker_.broker().memory.is_short());
}

void Connection::read() {
  const size_t limit = worker_.broker().limits.max_request_bytes;
  if (const size_t claimed = inbox_.claimed_bytes().value_or(0); claimed > limit) {
    return refuse(fmt::format("a request claims {} bytes and the limit is {} (max-request-bytes)",
                              claimed, limit));
  }
  const std::span<char> room = inbox_.room();
  if (room.empty()) {
    // A place in the budget's own queue would make reads and appends wait behind this client.
    awaits_memory_ = true;
    return worker_.loop().post_after(memory_retry_interval, [self = shared_from_this()] {
      self->awaits_memory_ = false;
      self->advance_now();
    });
  }
  is_reading_ = true;
  socket_->stream.async_read_some(asio::buffer(room.data(), room.size()),
                                  [self = shared_from_this()](error_code error, size_t bytes) {
                                    self->is_reading_ = false;
                                    if (error || !self->is_open_) return self->close();
                                    self->inbox_.received(bytes);
                                    self->moved_bytes_ += bytes;
                                    self->advance_now();
                                  });
}

void Connection::write() {
  if (awaits_socket_) return;
  const size_t unsent_before = outbox_.unsent_bytes();
  const Outbox::Socket state = outbox_.send(socket_->stream.native_handle());
  const size_t unsent = outbox_.unsent_bytes();
  moved_bytes_ += unsent_before - unsent;
  if (state == Outbox::Socket::broken) return close();
  if (state == Outbox::Socket::ready) {
    backlog_ = {};
    return;
  }
  ConnectionMemory& memory = worker_.broker().memory;
  if (backlog_.of_share.bytes() < unsent) {
    backlog_ = {};
    if (unsent > max_unsent_bytes && memory.is_far_overdrawn()) {
      return refuse(
          "too many clients are not reading their responses; raise --memory if this lasts");
    }
    backlog_ = memory.charge(unsent);
  }
  awaits_socket_ = true;
  socket_->stream.async_wait(tcp::socket::wait_write,
                             [self = shared_from_this()](error_code error) {
                               self->awaits_socket_ = false;
                               if (error) return self->close();
                               self->advance_now();
                             });
}

void Connection::check_progress(bool memory_is_short) {
  const size_t partial = inbox_.waiting_bytes();
  // A large frame may also be stuck behind a wait whose length the client has chosen, or in a queue
  // of bulk frames, which would otherwise lose just one stalled sender at a time.
  const bool is_bulk = ConnectionMemory::share_for(inbox_.claimed_bytes().value_or(0)) ==
                       ConnectionMemory::Share::bulk;
  const bool is_stuck =
      partial > BlockPool::small_bytes &&
      ((awaits_memory_ && is_bulk) || awaits_socket_ || blocking_place_.has_value());
  const bool holds_frame = is_reading_ || (is_stuck && memory_is_short);
  const size_t held = (holds_frame ? partial : 0) + backlog_.of_share.bytes();
  // Progress is measured against what is held, so a trickle cannot keep a large buffer.
  if (moved_bytes_ * 8 >= held) {
    moved_bytes_ = 0;
    stalled_for_ = {};
    return;
  }
  stalled_for_ += progress_interval;
  if (stalled_for_ < (memory_is_short ? patience_when_short : patience)) return;
  refuse(awaits_socket_ ? "the client has stopped reading its responses"
                        : "a request has stopped arriving, or there is no memory for the rest");
}

void Connection::close() {
  is_open_ = false;
  error_code ignored;
  std::ignore = socket_->stream.close(ignored);
  wake();
  // A handler may keep the connection alive for a long while yet.
  inbox_.clear();
  outbox_ = {};
  backlog_ = {};
  seat_.reset();
  share_sessions_.reset();
}

void Connection::refuse(std::string_view reason) {
  if (!is_open_) return;
  log::warning("closing a Kafka connection", {{"client", client_host_}, {"reason", reason}});
  close();
}

void Connection::answer(uint64_t place, kafka_wire::Writer response) {
  if (!is_open_) return;
  outbox_.answer(place, std::move(response));
  let_next_start(place);
}

void Connection::let_next_start(uint64_t place) {
  if (blocking_place_ == place) blocking_place_.reset();
  advance_later();
}

void Connection::sleep_until(Instant deadline, std::coroutine_handle<> handler) {
  socket_->alarm.expires_at(deadline);
  socket_->alarm.async_wait([&worker = worker_, handler](error_code) {
    handler.resume();
    worker.advance_connections();
  });
}

void Connection::wake() { socket_->alarm.cancel(); }

}  // namespace weir::kafka
