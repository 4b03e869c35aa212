#include "kafka/server.hpp"

#include <deque>

#include "groups/service.hpp"
#include "kafka/worker.hpp"

namespace weir::kafka {

struct Server::State {
  State(streams::Streams& streams, std::unique_ptr<groups::Service> loaded, net::Address advertised)
      : groups(std::move(loaded)), broker{streams, *groups, std::move(advertised)} {}

  std::unique_ptr<groups::Service> groups;
  Broker broker;
  std::deque<Worker> workers;
  std::unique_ptr<net::Listener> listener;
};

Result<std::unique_ptr<Server>> Server::start(streams::Streams& streams,
                                              std::unique_ptr<net::Listener> listener,
                                              Options options) {
  WEIR_ASSERT(options.threads > 0);
  WEIR_LET(groups, groups::Service::open(streams));
  auto state = std::make_unique<State>(streams, std::move(groups), std::move(options.advertised));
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
  state_->groups->stop();
}

}  // namespace weir::kafka
