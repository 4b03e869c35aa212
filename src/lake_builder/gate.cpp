#include "lake_builder/gate.hpp"

namespace weir::lake_builder {

Result<Pin> Gate::enter(StreamId stream, const Cancelled& is_cancelled) {
  std::unique_lock lock(mutex_);
  const auto waiting = awaited_.insert(stream);
  bool gives_up = false;
  while (!gives_up && !left_.wait_for(lock, patience, [&] { return !entered_.contains(stream); })) {
    lock.unlock();
    gives_up = is_cancelled();
    lock.lock();
  }
  awaited_.erase(waiting);
  if (gives_up) return given_up();
  entered_.insert(stream);
  return Pin(this, [stream](Gate* gate) {
    const std::scoped_lock leaving(gate->mutex_);
    gate->entered_.erase(stream);
    gate->left_.notify_all();
  });
}

bool Gate::is_awaited(StreamId stream) const {
  const std::scoped_lock lock(mutex_);
  return awaited_.contains(stream);
}

std::vector<StreamId> Gate::entered() const {
  const std::scoped_lock lock(mutex_);
  return {entered_.begin(), entered_.end()};
}

LogicalTime Gate::published(StreamId stream) const {
  const std::scoped_lock lock(mutex_);
  const auto found = published_.find(stream);
  return found == published_.end() ? LogicalTime() : found->second;
}

void Gate::note_published(StreamId stream, LogicalTime time) {
  const std::scoped_lock lock(mutex_);
  if (time == LogicalTime()) {
    published_.erase(stream);
  } else {
    published_[stream] = time;
  }
}

}  // namespace weir::lake_builder
