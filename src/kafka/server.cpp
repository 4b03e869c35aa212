#include "kafka/server.hpp"

#include <deque>

#include "kafka/worker.hpp"

namespace weir::kafka {

struct Server::State {
  State(const Services& services, const Options& options)
      : broker{services, options.advertised, options.creates_on_first_use} {}

  Broker broker;
  std::deque<Worker> workers;
  std::unique_ptr<net::Listener> listener;
};

Result<std::unique_ptr<Server>> Server::start(const Services& services,
                                              std::unique_ptr<net::Listener> listener,
                                              const Options& options) {
  WEIR_ASSERT(options.threads > 0);
  auto state = std::make_unique<State>(services, options);
  while (state->workers.size() < options.threads) state->workers.emplace_back(state->broker);
  state->listener = std::move(listener);
  WEIR_TRY(state->listener->start(
      [&workers = state->workers, count = size_t{0}](net::Accepted accepted) mutable {
        workers[count++ % workers.size()].adopt(accepted);
      }));
  return std::unique_ptr<Server>(new Server(std::move(state)));
}

Server::Server(std::unique_ptr<State> state) : state_(std::move(state)) {}

Server::~Server() { stop(); }

void Server::stop() {
  if (!state_->listener) return;
  state_->listener.reset();
  for (Worker& worker : state_->workers) worker.stop();
}

}  // namespace weir::kafka
