#pragma once

#include <coroutine>
#include <list>
#include <mutex>
#include <vector>

#include "base/event_loop.hpp"
#include "kafka/broker.hpp"
#include "net/listener.hpp"

namespace weir::kafka {

class Connection;

/// One thread and the connections that it serves. Only `post`, `adopt` and `stop` are for other
/// threads.
class Worker {
 public:
  explicit Worker(Broker& broker);
  ~Worker();

  /// Jobs that arrive together cost one wake-up, and one write for each connection that they
  /// answer.
  void post(Job job);
  void resume(std::coroutine_handle<> handler) {
    post([handler] { handler.resume(); });
  }
  void adopt(net::Accepted accepted);
  /// Closes every connection and ends the thread. Jobs posted later never run.
  void stop();

  /// Has the connection advance once the jobs under way are done.
  void advance_later(std::shared_ptr<Connection> connection);
  void advance_connections();

  [[nodiscard]] Broker& broker() { return broker_; }
  [[nodiscard]] BlockPool& blocks() { return blocks_; }
  [[nodiscard]] EventLoop& loop() { return loop_; }
  /// Handlers that have not returned. Those still waiting at the end are destroyed with the worker.
  [[nodiscard]] std::list<std::coroutine_handle<>>& handlers() { return handlers_; }

 private:
  void run_jobs();
  void sweep();

  Broker& broker_;
  BlockPool blocks_;
  EventLoop loop_{"weir-kafka", 1, Urgency::prompt};
  std::list<std::coroutine_handle<>> handlers_;
  std::vector<std::weak_ptr<Connection>> connections_;
  std::vector<std::shared_ptr<Connection>> to_advance_;
  bool sweeping_ = false;
  std::vector<Job> running_;

  std::mutex mutex_;
  std::vector<Job> posted_;
};

}  // namespace weir::kafka
