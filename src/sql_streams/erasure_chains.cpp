#include "sql_streams/erasure_chains.hpp"

#include <duckdb/storage/buffer_manager.hpp>

namespace weir::sql_streams {

EventChains::~EventChains() { memory_.FreeReservedMemory(reserved_bytes_); }

void EventChains::add(Place event, bool adds, bool starts_row) {
  if (starts_row) pending_.clear();
  if (!adds) {
    pending_.push_back(event);
  } else if (!pending_.empty()) {
    const Place removal = root_of(pending_.back());
    const Place added = root_of(event);
    pending_.pop_back();
    parents_.try_emplace(removal, removal);
    parents_[added] = removal;
  }
  const size_t bytes = (2 * parents_.capacity() + pending_.capacity()) * sizeof(Place);
  if (bytes <= reserved_bytes_) return;
  memory_.ReserveMemory(bytes - reserved_bytes_);
  reserved_bytes_ = bytes;
}

EventChains::Place EventChains::root_of(Place event) {
  for (auto link = parents_.find(event); link != parents_.end() && link->second != event;
       link = parents_.find(event)) {
    // Halving the path keeps later searches short.
    event = link->second = parents_.at(link->second);
  }
  return event;
}

}  // namespace weir::sql_streams
