#include "http/server.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <system_error>
#include <thread>

#include "base/log.hpp"
#include "http/connection.hpp"

namespace weir::http {
namespace {

constexpr size_t max_connections = 1'024;
constexpr std::chrono::milliseconds patrol_interval(100);

struct Worker {
  /// The thread empties it as its last act.
  std::optional<Connection> connection;
  std::jthread thread;
};

}  // namespace

class Server::State {
 public:
  State(MemoryBudget& memory, Options options)
      : site_{std::move(options.host_names), options.max_request_bytes, memory} {}

  ~State() {
    listener_.reset();
    stop();
  }

  Status listen(std::unique_ptr<net::Listener> listener) {
    listener_ = std::move(listener);
    return listener_->start([this](net::Accepted accepted) { admit(accepted.descriptor); });
  }

  void serve(Routes routes) {
    routes_ = std::move(routes);
    site_.routes = &routes_;
  }

  void stop() {
    site_.is_stopping = true;
    site_.routes = nullptr;
    std::unique_lock lock(mutex_);
    for (Worker& worker : workers_) {
      if (worker.connection) worker.connection->abandon();
    }
    const auto is_ending = [](const Worker& worker) {
      return worker.connection && worker.connection->is_abandoned();
    };
    // Clients get a moment in which to read how their requests ended.
    for (int direction = SHUT_RD; std::ranges::any_of(workers_, is_ending); direction = SHUT_RDWR) {
      for (const Worker& worker : workers_) {
        if (is_ending(worker)) worker.connection->socket().shut_down(direction);
      }
      ended_.wait_for(lock, std::chrono::seconds(1),
                      [&] { return std::ranges::none_of(workers_, is_ending); });
    }
  }

 private:
  void admit(int descriptor) {
    const std::scoped_lock lock(mutex_);
    reap();
    if (workers_.size() == max_connections) {
      ::close(descriptor);
      return;
    }
    if (workers_.empty()) occupied_.notify_one();
    Worker& worker = workers_.emplace_back();
    worker.connection.emplace(descriptor, site_);
    try {
      worker.thread = std::jthread([this, &worker] { work(worker); });
    } catch (const std::system_error& failure) {
      log::warning("cannot start a thread for an HTTP connection", {{"error", failure.what()}});
      worker.connection.reset();
    }
  }

  void work(Worker& worker) {
    ::pthread_setname_np(::pthread_self(), "weir-http");
    worker.connection->serve();
    const std::scoped_lock lock(mutex_);
    worker.connection.reset();
    ended_.notify_one();
  }

  /// A handler at work does not see its socket, so this thread looks for clients that have gone.
  void patrol(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (occupied_.wait(lock, stop, [&] { return !workers_.empty(); }) &&
           !stop.stop_requested()) {
      occupied_.wait_for(lock, stop, patrol_interval, [] { return false; });
      reap();
      for (Worker& worker : workers_) {
        Connection& connection = *worker.connection;
        if (connection.is_handling() && connection.socket().has_hung_up()) connection.abandon();
      }
    }
  }

  void reap() {
    workers_.remove_if([](const Worker& worker) { return !worker.connection; });
  }

  Routes routes_;
  Site site_;
  /// Guards `workers_`.
  std::mutex mutex_;
  std::condition_variable_any occupied_;
  std::condition_variable ended_;
  std::list<Worker> workers_;
  std::jthread patrol_{[this](const std::stop_token& stop) { patrol(stop); }};
  std::unique_ptr<net::Listener> listener_;
};

Result<std::unique_ptr<Server>> Server::start(std::unique_ptr<net::Listener> listener,
                                              MemoryBudget& memory, Options options) {
  auto state = std::make_unique<State>(memory, std::move(options));
  WEIR_TRY(state->listen(std::move(listener)));
  return std::unique_ptr<Server>(new Server(std::move(state)));
}

Server::Server(std::unique_ptr<State> state) : state_(std::move(state)) {}

Server::~Server() = default;

void Server::serve(Routes routes) { state_->serve(std::move(routes)); }

void Server::stop() { state_->stop(); }

}  // namespace weir::http
