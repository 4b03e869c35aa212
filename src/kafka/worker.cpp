#include "kafka/worker.hpp"

#include "kafka/connection.hpp"

namespace weir::kafka {

Worker::Worker(Broker& broker) : broker_(broker), blocks_(broker.memory) {}

Worker::~Worker() {
  loop_.stop();
  while (!handlers_.empty()) handlers_.front().destroy();
}

void Worker::post(Job job) {
  {
    const std::scoped_lock lock(mutex_);
    posted_.push_back(std::move(job));
    if (posted_.size() > 1) return;
  }
  loop_.post([this] { run_jobs(); });
}

void Worker::adopt(net::Accepted accepted) {
  post([this, accepted] {
    connections_.push_back(Connection::open(*this, accepted));
    if (!std::exchange(sweeping_, true)) sweep();
  });
}

void Worker::stop() {
  broker_.streams.runtime().await<bool>([this](Callback<bool> closed) {
    post([this, closed = std::move(closed)]() mutable {
      for (const auto& entry : connections_) {
        if (const auto connection = entry.lock()) connection->close();
      }
      closed(true);
    });
  });
  loop_.stop();
}

void Worker::advance_later(std::shared_ptr<Connection> connection) {
  to_advance_.push_back(std::move(connection));
}

void Worker::advance_connections() {
  // Advancing one connection may add to the list.
  for (size_t index = 0; index < to_advance_.size(); ++index) {
    const auto connection = std::move(to_advance_[index]);
    connection->advance();
  }
  to_advance_.clear();
}

void Worker::run_jobs() {
  {
    const std::scoped_lock lock(mutex_);
    running_.swap(posted_);
  }
  for (Job& job : running_) job();
  running_.clear();
  advance_connections();
}

void Worker::sweep() {
  const bool memory_is_short = broker_.memory.is_short();
  std::erase_if(connections_, [&](const std::weak_ptr<Connection>& entry) {
    const auto connection = entry.lock();
    if (connection) connection->check_progress(memory_is_short);
    return !connection;
  });
  blocks_.trim();
  sweeping_ = !connections_.empty();
  if (sweeping_) return loop_.post_after(Connection::progress_interval, [this] { sweep(); });
  blocks_.trim();
}

}  // namespace weir::kafka
