#pragma once

#include <array>
#include <condition_variable>
#include <thread>

#include "state/lane_lock.hpp"
#include "state/shelf.hpp"

namespace weir::state {

using ShelfHandle = std::shared_ptr<Shelf>;

struct Store::State {
  State(MemoryBudget& budget, Options given);

  /// Makes it if there is none.
  [[nodiscard]] ShelfHandle shelf_at(Place place);
  [[nodiscard]] ShelfHandle find_shelf(Place place) const;
  [[nodiscard]] std::vector<ShelfHandle> all_shelves() const;
  void drop(SpaceId space, Version version);

  /// Spills if too much is in memory. Writers call it, which holds them to the pace of the disk. It
  /// does not throw: see `check_room`.
  void relieve() {
    if (commons.resident_bytes() > commons.limit_bytes()) spill();
  }
  /// Throws if memory is over its limit because spilling fails.
  void check_room() {
    if (has_spill_failed.load(std::memory_order_relaxed)) retry_spill();
  }
  /// Frees what nobody can read. Writers do so for what they write, and a thread does for the rest.
  void collect();

  void spill();
  void retry_spill();
  /// These need `disk_mutex`.
  void evict_to_limit();
  Shelf::Evicted evict(Shelf& shelf, Shelf::Choice choice);
  void copy_changed();
  void free_dropped(const Readers& readers);
  void rewrite_disk(const Readers& readers);
  void keep_tidy(const std::stop_token& stop);

  MemoryBudget& memory;
  const Options options;
  Commons commons;
  /// What the accounts of all drafts hold.
  std::atomic<size_t> drafts_bytes = 0;
  struct alignas(64) Lane {
    LaneLock lock;
  };
  std::array<Lane, lane_count> lanes;

  mutable std::mutex shelves_mutex;
  std::map<Place, ShelfHandle> shelves;

  struct Counter {
    int64_t value = 0;
    bool is_changed = false;
  };
  mutable std::mutex counters_mutex;
  std::map<SpaceId, Counter> counters;
  std::atomic<bool> has_changed_counters = false;

  /// Whoever holds it may write to the disk.
  std::mutex disk_mutex;
  std::atomic<bool> has_spill_failed = false;
  std::string spill_failure;
  /// Chains with old versions that have gone to disk since it was rewritten.
  size_t histories_on_disk = 0;
  /// Published when the last of them went.
  Version last_history;

  std::jthread tidier;
};

}  // namespace weir::state
