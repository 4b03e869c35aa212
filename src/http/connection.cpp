#include "http/connection.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>
#include <sys/socket.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/log.hpp"
#include "http/origin.hpp"

namespace weir::http {
namespace {

namespace wire = boost::beast::http;

constexpr size_t max_header_bytes = 16 * kib;
/// A body of this size is also not counted against the memory budget.
constexpr size_t buffer_bytes = 64 * kib;
/// Each byte of a body adds this to the time that the client has, which asks for 64 kB a second.
constexpr std::chrono::microseconds time_per_body_byte(15);
constexpr std::chrono::milliseconds memory_retry_interval(10);

std::unexpected<Response> refusal(const Route& route, unsigned status, std::string_view message) {
  return std::unexpected(route.family.refuse(status, message));
}

}  // namespace

/// One request and the state of its answer.
struct Connection::Incoming {
  wire::request_parser<wire::string_body> parser;
  bool needs_input = false;
  std::vector<Reservation> memory;
  Request request;
  std::string query;
  bool has_sent_part = false;
  bool is_broken = false;

  [[nodiscard]] bool is_old() const {
    return parser.is_header_done() && parser.get().version() < 11;
  }
  [[nodiscard]] bool is_head() const { return request.method == "HEAD"; }
  [[nodiscard]] bool keeps_alive() const {
    return parser.is_done() && parser.keep_alive() && !(has_sent_part && is_old());
  }
};

Connection::Connection(int descriptor, Site& site)
    : socket_(descriptor),
      site_(site),
      buffer_(std::make_unique_for_overwrite<char[]>(buffer_bytes)),
      buffered_(buffer_.get(), 0) {}

Connection::~Connection() = default;

void Connection::serve() {
  for (bool goes_on = true; goes_on && !is_abandoned_; incoming_.reset()) {
    incoming_ = std::make_unique<Incoming>();
    std::expected<Response, Response> outcome;
    try {
      outcome = answer();
    } catch (const std::exception& failure) {
      log::error("an HTTP request failed", {{"path", request().path}, {"error", failure.what()}});
      outcome = error_response(500, failure.what());
      outcome->is_cut_short = true;
    }
    is_handling_ = false;
    goes_on = finish(outcome ? *outcome : outcome.error());
  }
  // Closing a socket with unread input resets it, and the client might lose the response.
  socket_.shut_down(SHUT_WR);
  const Instant deadline = system_runtime().now() + client_timeout;
  while (socket_.receive({buffer_.get(), buffer_bytes}, deadline) > 0) {
  }
}

std::expected<Response, Response> Connection::answer() {
  WEIR_TRY(read_head());
  Request& request = incoming_->request;
  if (const auto reason = find_foreign_origin(request, site_.host_names, is_on_loopback_)) {
    return error_response(403, *reason);
  }
  const Routes* routes = site_.routes;
  if (routes == nullptr) {
    return error_response(503,
                          site_.is_stopping ? "the server is stopping" : "the server is starting");
  }
  if (incoming_->parser.content_length().value_or(0) > site_.max_request_bytes) {
    return error_response(413, fmt::format("a body is limited to {} bytes (--max-request-bytes)",
                                           site_.max_request_bytes));
  }
  WEIR_LET(route, routes->match(request, incoming_->query));
  WEIR_TRY(read_body(*route));
  is_handling_ = true;
  return route->handler(*this);
}

Connection::Progress Connection::parse_some(Instant deadline) {
  if (buffered_.empty() || incoming_->needs_input) {
    const size_t kept = buffered_.size();
    std::memmove(buffer_.get(), buffered_.data(), kept);
    const size_t received = socket_.receive({buffer_.get() + kept, buffer_bytes - kept}, deadline);
    buffered_ = {buffer_.get(), kept + received};
    if (received == 0) return std::unexpected(Response{.status = 0});
  }
  boost::system::error_code error;
  buffered_.remove_prefix(
      incoming_->parser.put(boost::asio::const_buffer(buffered_.data(), buffered_.size()), error));
  incoming_->needs_input = error == wire::error::need_more;
  if (!error || (incoming_->needs_input && buffered_.size() <= max_header_bytes)) return {};
  if (error == wire::error::header_limit || incoming_->needs_input) {
    return std::unexpected(
        error_response(431, fmt::format("headers are limited to {} bytes", max_header_bytes)));
  }
  return std::unexpected(error_response(400, "this is not an HTTP request: " + error.message()));
}

Connection::Progress Connection::read_head() {
  auto& parser = incoming_->parser;
  parser.header_limit(max_header_bytes);
  parser.body_limit(boost::none);
  const Instant deadline = system_runtime().now() + client_timeout;
  while (!parser.is_header_done()) WEIR_TRY(parse_some(deadline));

  Request& request = incoming_->request;
  const std::string_view target = parser.get().target();
  request.method = parser.get().method_string();
  request.path = target.substr(0, target.find('?'));
  incoming_->query = target.substr(std::min(request.path.size() + 1, target.size()));
  for (const auto& field : parser.get()) {
    request.headers.emplace_back(absl::AsciiStrToLower(std::string_view(field.name_string())),
                                 std::string(field.value()));
  }
  return {};
}

Connection::Progress Connection::read_body(const Route& route) {
  auto& parser = incoming_->parser;
  Request& request = incoming_->request;
  Bytes& body = parser.get().body();
  // A body of unknown length is copied as it grows, which takes twice its size for a moment.
  const size_t affordable_bytes = site_.body_memory.capacity_bytes() / (parser.chunked() ? 2 : 1);
  const size_t max_bytes =
      std::min({route.request_shape.empty() ? buffer_bytes : route.max_body_bytes,
                site_.max_request_bytes, affordable_bytes});
  const auto too_large = [&] {
    return refusal(route, 413,
                   fmt::format("a body is limited to {} bytes here{}", max_bytes,
                               max_bytes == affordable_bytes          ? " (--memory)"
                               : max_bytes == site_.max_request_bytes ? " (--max-request-bytes)"
                                                                      : ""));
  };
  const size_t stated_bytes = parser.content_length().value_or(0);
  if (stated_bytes > max_bytes) return too_large();
  if (find(request.headers, "content-encoding").value_or("identity") != "identity") {
    return refusal(route, 415, "a compressed body is not supported; send it as it is");
  }
  WEIR_TRY(make_room(route, stated_bytes));
  if (!parser.is_done() && !incoming_->is_old() &&
      absl::EqualsIgnoreCase(find(request.headers, "expect").value_or(""), "100-continue")) {
    std::ignore = socket_.send("HTTP/1.1 100 Continue\r\n\r\n");
  }
  const Instant deadline = system_runtime().now() + client_timeout;
  while (!parser.is_done()) {
    if (parser.chunked() && body.capacity() < body.size() + buffer_bytes + body_padding_bytes) {
      WEIR_TRY(make_room(route, std::min(2 * body.size(), max_bytes) + buffer_bytes));
    }
    WEIR_TRY(parse_some(deadline + std::ssize(body) * time_per_body_byte));
    if (body.size() > max_bytes) return too_large();
  }
  request.body = std::move(body);
  return {};
}

Connection::Progress Connection::make_room(const Route& route, size_t bytes) {
  std::vector<Reservation> memory;
  const Instant deadline = system_runtime().now() + client_timeout / 2;
  while (bytes > buffer_bytes && memory.empty()) {
    if (auto share = site_.body_memory.try_reserve(bytes)) {
      if (auto part = site_.memory.try_reserve(bytes)) {
        memory.push_back(std::move(*share));
        memory.push_back(std::move(*part));
        break;
      }
    }
    // Requests that wait while they hold memory could be waiting for each other.
    if (!incoming_->memory.empty() || system_runtime().now() > deadline ||
        socket_.has_hung_up(memory_retry_interval)) {
      return refusal(route, 503, "there is no memory for this request now; send it again");
    }
  }
  Bytes& body = incoming_->parser.get().body();
  Bytes larger;
  larger.reserve(bytes + body_padding_bytes);
  body = std::move(larger.append(body));
  incoming_->memory = std::move(memory);
  return {};
}

std::string Connection::head_of(const Response& response) const {
  const Incoming& incoming = *incoming_;
  const std::string_view reason = wire::obsolete_reason(wire::int_to_status(response.status));
  std::string head = fmt::format(
      "HTTP/1.{} {} {}\r\nContent-Type: {}\r\nX-Content-Type-Options: nosniff\r\n"
      "Cross-Origin-Resource-Policy: same-origin\r\n",
      incoming.is_old() ? 0 : 1, response.status, reason, response.content_type);
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
  if (!incoming.has_sent_part) {
    head += fmt::format("Content-Length: {}\r\n", response.body.size());
  } else if (!incoming.is_old()) {
    head += "Transfer-Encoding: chunked\r\n";
  }
  if (!incoming.keeps_alive()) return head + "Connection: close\r\n\r\n";
  return head + (incoming.is_old() ? "Connection: keep-alive\r\n\r\n" : "\r\n");
}

bool Connection::send_part(Response& response) {
  Incoming& incoming = *incoming_;
  std::string before = std::exchange(incoming.has_sent_part, true) ? "" : head_of(response);
  if (incoming.is_head()) response.body.clear();
  const bool is_chunk = !response.body.empty() && !incoming.is_old();
  if (is_chunk) before += fmt::format("{:x}\r\n", response.body.size());
  incoming.is_broken =
      incoming.is_broken || !socket_.send(before, response.body, is_chunk ? "\r\n" : "");
  response.body.clear();
  return !incoming.is_broken && !incoming.is_head();
}

bool Connection::finish(Response& response) {
  Incoming& incoming = *incoming_;
  if (response.status == 0) return false;
  Bytes().swap(incoming.request.body);
  incoming.memory.clear();
  if (!incoming.has_sent_part) {
    return socket_.send(head_of(response), incoming.is_head() ? ByteView() : response.body) &&
           incoming.keeps_alive();
  }
  return send_part(response) && !response.is_cut_short && !incoming.is_old() &&
         socket_.send("0\r\n\r\n") && incoming.keeps_alive();
}

const Request& Connection::request() const { return incoming_->request; }

bool Connection::has_sent_part() const { return incoming_->has_sent_part; }

void Connection::abandon() {
  const std::scoped_lock lock(mutex_);
  is_abandoned_ = true;
  if (reaction_) reaction_();
}

Pin Connection::when_abandoned(std::function<void()> react) {
  Pin pin(nullptr, [this](const void*) {
    const std::scoped_lock lock(mutex_);
    reaction_ = nullptr;
  });
  const std::scoped_lock lock(mutex_);
  reaction_ = std::move(react);
  if (is_abandoned_) reaction_();
  return pin;
}

}  // namespace weir::http
