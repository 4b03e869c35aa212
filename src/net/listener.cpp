#include "net/listener.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "base/log.hpp"

namespace weir::net {

using boost::asio::ip::tcp;

struct Listener::State {
  EventLoop loop{"weir-accept"};
  tcp::acceptor acceptor{loop.context()};
  Address address;
  bool is_ipv6 = false;
  std::function<void(Accepted)> accepted;

  void accept_next() {
    acceptor.async_accept([this](boost::system::error_code error, tcp::socket socket) {
      if (error) {
        // The usual cause is the limit on open files, which an immediate retry would spin on.
        log::warning("cannot accept a connection",
                     {{"address", address.to_string()}, {"error", error.message()}});
        loop.post_after(std::chrono::milliseconds(250), [this] { accept_next(); });
        return;
      }
      if (!socket.set_option(tcp::no_delay(true), error)) accepted({socket.release(), is_ipv6});
      accept_next();
    });
  }
};

namespace {

std::unexpected<Error> cannot_listen(const Address& address,
                                     const boost::system::system_error& failure) {
  const bool in_use = failure.code() == boost::asio::error::address_in_use;
  return fail(ErrorCode::unavailable, "cannot listen on {}: {}; {}choose another address",
              address.to_string(), failure.code().message(),
              in_use ? "stop the program that has this port, or " : "");
}

}  // namespace

Result<std::unique_ptr<Listener>> Listener::bind(const Address& address, bool beyond_loopback) {
  auto state = std::make_unique<State>();
  try {
    const tcp::endpoint endpoint =
        *tcp::resolver(state->loop.context())
             .resolve(address.host, std::to_string(address.port), tcp::resolver::numeric_service)
             .begin();
    if (!beyond_loopback && !endpoint.address().is_loopback()) {
      return fail(ErrorCode::invalid_argument,
                  "refusing to listen on {}: there are no users, so anyone who can reach it could "
                  "read and delete all data; listen on 127.0.0.1, or pass --insecure",
                  address.to_string());
    }
    state->acceptor.open(endpoint.protocol());
    state->acceptor.set_option(tcp::acceptor::reuse_address(true));
    state->acceptor.bind(endpoint);
    state->address = {address.host, state->acceptor.local_endpoint().port()};
    state->is_ipv6 = endpoint.address().is_v6();
  } catch (const boost::system::system_error& failure) {
    return cannot_listen(address, failure);
  }
  return std::unique_ptr<Listener>(new Listener(std::move(state)));
}

Listener::Listener(std::unique_ptr<State> state) : state_(std::move(state)) {}

Listener::~Listener() { state_->loop.stop(); }

const Address& Listener::address() const { return state_->address; }

Status Listener::start(std::function<void(Accepted)> accepted) {
  try {
    state_->acceptor.listen();
  } catch (const boost::system::system_error& failure) {
    return cannot_listen(state_->address, failure);
  }
  state_->accepted = std::move(accepted);
  state_->accept_next();
  return {};
}

}  // namespace weir::net
