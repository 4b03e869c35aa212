#include "http/server.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <optional>

#include "base/bytes.hpp"

namespace weir::http {
namespace {

namespace asio = boost::asio;
namespace wire = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr size_t max_header_bytes = 16 * kib;
constexpr size_t max_body_bytes = 64 * kib;
constexpr size_t max_connections = 1'024;
/// How long a client may take to send a request, or to read a response.
constexpr std::chrono::seconds client_timeout(30);

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, const Routes& routes, std::atomic<size_t>& count)
      : socket_(std::move(socket)), routes_(routes), count_(count) {
    ++count_;
  }
  ~Connection() { --count_; }

  void read_request() {
    parser_.emplace();
    parser_->header_limit(max_header_bytes);
    parser_->body_limit(max_body_bytes);
    start_timeout();
    wire::async_read(socket_, buffer_, *parser_,
                     [self = shared_from_this()](error_code error, size_t) {
                       error ? self->refuse(error) : self->dispatch();
                     });
  }

 private:
  void start_timeout() {
    timeout_.expires_after(client_timeout);
    timeout_.async_wait([weak = weak_from_this()](error_code error) {
      if (const auto self = weak.lock(); self && !error) error = self->socket_.close(error);
    });
  }

  void dispatch() {
    timeout_.cancel();
    auto& message = parser_->get();
    const std::string_view target = message.target();
    const Request request{.method = std::string(message.method_string()),
                          .path = std::string(target.substr(0, target.find('?'))),
                          .body = std::move(message.body())};
    routes_.dispatch(request, [self = shared_from_this()](Response response) {
      asio::post(self->socket_.get_executor(), [self, response = std::move(response)]() mutable {
        self->send(std::move(response), self->parser_->keep_alive());
      });
    });
  }

  void refuse(error_code error) {
    const bool is_malformed = error.category() == error_code(wire::error::bad_method).category();
    if (!is_malformed || error == wire::error::end_of_stream) return;
    Response refusal = error_response(400, "this is not an HTTP request: " + error.message());
    if (error == wire::error::header_limit) {
      refusal =
          error_response(431, fmt::format("headers are limited to {} bytes", max_header_bytes));
    } else if (error == wire::error::body_limit) {
      refusal = error_response(413, fmt::format("a body is limited to {} bytes", max_body_bytes));
    }
    send(std::move(refusal), false);
  }

  void send(Response response, bool keep_alive) {
    response_ = {};
    response_.version(parser_->is_header_done() ? parser_->get().version() : 11);
    response_.result(response.status);
    response_.keep_alive(keep_alive);
    response_.set(wire::field::content_type, response.content_type);
    response_.set("X-Content-Type-Options", "nosniff");
    for (const Header& header : response.headers) response_.set(header.name, header.value);
    response_.content_length(response.body.size());
    if (parser_->get().method() != wire::verb::head) response_.body() = std::move(response.body);
    start_timeout();
    wire::async_write(socket_, response_,
                      [self = shared_from_this(), keep_alive](error_code error, size_t) {
                        if (error) return;
                        if (keep_alive) return self->read_request();
                        if (!self->socket_.shutdown(tcp::socket::shutdown_send, error))
                          self->drain();
                      });
  }

  /// Closing a socket with unread input resets it, and the client might lose the response.
  void drain() {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(max_header_bytes),
                            [self = shared_from_this()](error_code error, size_t) {
                              if (!error) self->drain();
                            });
  }

  tcp::socket socket_;
  asio::steady_timer timeout_{socket_.get_executor()};
  const Routes& routes_;
  std::atomic<size_t>& count_;
  boost::beast::flat_buffer buffer_{max_header_bytes + max_body_bytes};
  std::optional<wire::request_parser<wire::string_body>> parser_;
  wire::response<wire::string_body> response_;
};

}  // namespace

struct Server::State {
  Routes routes;
  std::atomic<size_t> connection_count;
  EventLoop loop{"weir-http"};
  std::unique_ptr<net::Listener> listener;

  void serve(net::Accepted accepted) {
    tcp::socket socket(loop.context());
    error_code error;
    if (connection_count >= max_connections ||
        socket.assign(accepted.is_ipv6 ? tcp::v6() : tcp::v4(), accepted.descriptor, error)) {
      ::close(accepted.descriptor);
      return;
    }
    loop.post([connection = std::make_shared<Connection>(
                   std::move(socket), routes, connection_count)] { connection->read_request(); });
  }
};

Result<std::unique_ptr<Server>> Server::start(Routes routes,
                                              std::unique_ptr<net::Listener> listener) {
  auto state = std::make_unique<State>();
  state->routes = std::move(routes);
  state->listener = std::move(listener);
  WEIR_TRY(state->listener->start(
      [serving = state.get()](net::Accepted accepted) { serving->serve(accepted); }));
  return std::unique_ptr<Server>(new Server(std::move(state)));
}

Server::Server(std::unique_ptr<State> state) : state_(std::move(state)) {}

Server::~Server() = default;

}  // namespace weir::http
