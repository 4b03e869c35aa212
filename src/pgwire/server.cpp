#include "pgwire/server.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <random>
#include <system_error>
#include <thread>

#include "base/log.hpp"
#include "pgwire/conversation.hpp"
#include "pgwire/messages.hpp"
#include "pgwire/startup.hpp"

namespace weir::pgwire {
namespace {

using sql::Condition;
using sql::Outcome;

constexpr size_t max_sessions = 500;
/// The surplus lets a full server take cancel requests, and tell new clients why they are refused.
constexpr size_t max_connections = max_sessions + 100;
constexpr auto patrol_interval = std::chrono::milliseconds(100);

/// Guarded by the server's mutex.
struct Connection {
  /// Closed by the connection's thread as its last act, and then negative.
  int descriptor;
  std::jthread thread;
  CancelKey key;
  sql::Session* session = nullptr;
};

bool has_hung_up(int descriptor) {
  pollfd closed{.fd = descriptor, .events = POLLRDHUP};
  return ::poll(&closed, 1, 0) > 0;
}

}  // namespace

class Server::State {
 public:
  State(sql::Engine& engine, std::unique_ptr<net::Listener> listener)
      : engine_(engine), listener_(std::move(listener)), patrol_([this] { patrol(); }) {}

  Status listen() {
    return listener_->start([this](net::Accepted accepted) { admit(accepted.descriptor); });
  }

  void stop() {
    listener_.reset();
    {
      const std::scoped_lock lock(mutex_);
      is_stopping_ = true;
    }
    changed_.notify_one();
    if (patrol_.joinable()) patrol_.join();
  }

 private:
  void admit(int descriptor) {
    const std::scoped_lock lock(mutex_);
    reap();
    if (connections_.size() == max_connections) {
      ::close(descriptor);
      return;
    }
    ::fcntl(descriptor, F_SETFL, 0);
    // Notices a client whose machine has vanished.
    const int on = 1;
    ::setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    Connection& connection = connections_.emplace_back(descriptor);
    try {
      connection.thread = std::jthread([this, &connection] { serve(connection); });
    } catch (const std::system_error& failure) {
      log::warning("cannot start a thread for a SQL connection", {{"error", failure.what()}});
      ::close(std::exchange(connection.descriptor, -1));
    }
    changed_.notify_one();
  }

  void serve(Connection& connection) {
    ::pthread_setname_np(::pthread_self(), "weir-session");
    Channel channel(connection.descriptor, engine_);
    if (const Outcome<void> ended = converse(connection, channel); !ended) {
      const sql::Failure farewell{Condition::admin_shutdown,
                                  "terminating connection because the server is stopping"};
      write_error(channel.output(), "FATAL", is_stopping_ ? farewell : ended.error());
      channel.flush();
    }
    const std::scoped_lock lock(mutex_);
    ::close(std::exchange(connection.descriptor, -1));
    if (is_stopping_) changed_.notify_one();
  }

  Outcome<void> converse(Connection& connection, Channel& channel) {
    WEIR_LET(startup, read_startup(channel));
    if (const auto* key = std::get_if<CancelKey>(&startup)) {
      cancel(*key);
      return {};
    }
    WEIR_LET(session, sql::Session::open(engine_, Caller{}, std::get<sql::Settings>(startup)));
    WEIR_LET(key, enrol(connection, *session));
    Output& output = channel.output();
    output.message('R', [&] { output.put<int32_t>(0); });
    output.message('K', [&] {
      output.put(key.process_id);
      output.put(key.secret);
    });
    Outcome<void> ended = Conversation(channel, *session).run();
    const std::scoped_lock lock(mutex_);
    connection.session = nullptr;
    return ended;
  }

  Outcome<CancelKey> enrol(Connection& connection, sql::Session& session) {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::count_if(connections_, &Connection::session) == max_sessions) {
      return refuse(Condition::too_many_connections,
                    "sorry, too many clients already: the limit is {}", max_sessions);
    }
    connection.key = {session.process_id(), static_cast<int32_t>(entropy_())};
    connection.session = &session;
    return connection.key;
  }

  void cancel(CancelKey key) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(connections_, key, &Connection::key);
    if (found != connections_.end() && found->session != nullptr) found->session->cancel();
  }

  /// A thread that works on a query does not see its socket, so this one watches for it.
  void patrol() {
    std::unique_lock lock(mutex_);
    while (!is_stopping_) {
      changed_.wait(lock, [&] { return is_stopping_ || !connections_.empty(); });
      changed_.wait_for(lock, patrol_interval, [&] { return is_stopping_.load(); });
      reap();
      for (const Connection& connection : connections_) {
        if (connection.session != nullptr && has_hung_up(connection.descriptor)) {
          connection.session->cancel();
        }
      }
    }
    // Clients get one interval in which to read why they are dropped.
    for (int direction = SHUT_RD; !connections_.empty(); direction = SHUT_RDWR) {
      for (const Connection& connection : connections_) {
        ::shutdown(connection.descriptor, direction);
        if (connection.session != nullptr) connection.session->cancel();
      }
      changed_.wait_for(lock, patrol_interval, [&] {
        reap();
        return connections_.empty();
      });
    }
  }

  void reap() {
    connections_.remove_if([](const Connection& connection) { return connection.descriptor < 0; });
  }

  sql::Engine& engine_;
  std::unique_ptr<net::Listener> listener_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Connection> connections_;
  std::atomic<bool> is_stopping_ = false;
  std::random_device entropy_;
  std::thread patrol_;
};

Server::Server(std::unique_ptr<State> state) : state_(std::move(state)) {}

Server::~Server() { stop(); }

Result<std::unique_ptr<Server>> Server::start(sql::Engine& engine,
                                              std::unique_ptr<net::Listener> listener) {
  std::unique_ptr<Server> server(new Server(std::make_unique<State>(engine, std::move(listener))));
  WEIR_TRY(server->state_->listen());
  return server;
}

void Server::stop() { state_->stop(); }

}  // namespace weir::pgwire
