#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "sql_streams/row_set.hpp"

namespace weir::sql_streams {

/// The events of a change feed without keys, joined into the lives of rows: each update or deletion
/// belongs with the event whose row it removes. Taking away a whole chain leaves the others as they
/// were, and taking part of one does not. It counts against the memory of queries.
class EventChains {
 public:
  using Place = std::pair<PartitionId, Offset>;

  explicit EventChains(duckdb::BufferManager& memory) : memory_(memory) {}
  EventChains(const EventChains&) = delete;
  EventChains& operator=(const EventChains&) = delete;
  ~EventChains();

  /// Takes what `HidingWatcher::on_keyless` is told. Throws if memory has run out.
  void add(Place event, bool adds, bool starts_row);

  /// Calls `visit` with each event that is joined to another, and one event that stands for them
  /// all.
  void for_each(auto visit) {
    for (const auto& [event, parent] : parents_) visit(event, root_of(event));
  }
  /// An event that is joined to no other stands for itself.
  [[nodiscard]] Place root_of(Place event);

 private:
  duckdb::BufferManager& memory_;
  size_t reserved_bytes_ = 0;
  absl::flat_hash_map<Place, Place> parents_;
  /// The removals that still seek their row.
  std::vector<Place> pending_;
};

}  // namespace weir::sql_streams
