#include <algorithm>

#include "base/log.hpp"
#include "state/store_state.hpp"

namespace weir::state {

void Store::State::spill() {
  const std::scoped_lock lock(disk_mutex);
  try {
    if (commons.resident_bytes() > commons.limit_bytes()) {
      free_dropped(*commons.count_readers());
      for (const ShelfHandle& shelf : all_shelves()) shelf->collect();
      evict_to_limit();
    }
    has_spill_failed = false;
  } catch (const std::exception& error) {
    spill_failure = error.what();
    if (!has_spill_failed.exchange(true)) log::error("spill_failed", {{"error", spill_failure}});
  }
}

void Store::State::retry_spill() {
  spill();
  const std::scoped_lock lock(disk_mutex);
  if (!has_spill_failed) return;
  throw std::runtime_error("tables have filled their memory, and cannot spill: " + spill_failure);
}

void Store::State::evict_to_limit() {
  // A little below it, so that the next few writers do not have to. It falls as the cache opens.
  const auto is_over = [this] {
    const size_t limit = commons.limit_bytes();
    return commons.resident_bytes() > limit - std::min(limit / 16, mib);
  };
  const std::vector<ShelfHandle> candidates = all_shelves();
  // After two laps that free nothing, every key is in use and some have to go all the same.
  unsigned barren_laps = 0;
  while (is_over() && barren_laps < 4) {
    // From the largest, so that small tables stay whole in memory.
    Shelf& largest = **std::ranges::max_element(candidates, {}, &Shelf::resident_bytes);
    const Shelf::Evicted evicted =
        evict(largest, barren_laps < 2 ? Shelf::Choice::unused : Shelf::Choice::any);
    barren_laps = evicted.keys > 0 ? 0 : barren_laps + (evicted.has_reached_end ? 1 : 0);
  }
}

Shelf::Evicted Store::State::evict(Shelf& shelf, Shelf::Choice choice) {
  const Shelf::Evicted evicted = shelf.evict(choice);
  if (evicted.histories > 0) {
    histories_on_disk += evicted.histories;
    last_history = commons.snapshot().version;
  }
  return evicted;
}

void Store::State::free_dropped(const Readers& readers) {
  for (const ShelfHandle& shelf : all_shelves()) {
    if (shelf->dropped_at() > readers.oldest()) continue;
    shelf->clear();
    const std::scoped_lock lock(shelves_mutex);
    shelves.erase(shelf->place());
  }
}

void Store::State::rewrite_disk(const Readers& readers) {
  commons.disk.rewrite(readers);
  histories_on_disk = 0;
}

void Store::State::collect() {
  const auto readers = commons.count_readers();
  size_t keys = 0;
  for (const ShelfHandle& shelf : all_shelves()) {
    shelf->collect();
    keys += shelf->size().keys;
  }
  const std::scoped_lock lock(disk_mutex);
  free_dropped(*readers);
  // A rewrite costs as much as there is, so it waits for garbage in proportion.
  constexpr size_t least_histories = 100'000;
  if (histories_on_disk > std::max(keys, least_histories) && readers->oldest() >= last_history) {
    rewrite_disk(*readers);
  }
}

void Store::State::keep_tidy(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds interval(200);
  std::mutex mutex;
  std::condition_variable_any wake;
  std::unique_lock lock(mutex);
  std::shared_ptr<const Readers> last;
  while (!wake.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
    // Nothing becomes garbage while the readers stay the same.
    const auto readers = commons.count_readers();
    if (std::exchange(last, readers) == readers) continue;
    try {
      collect();
    } catch (const std::exception& error) {
      log::error("spill_cleanup_failed", {{"error", error.what()}});
    }
  }
}

void Store::State::copy_changed() {
  for (const ShelfHandle& shelf : all_shelves()) {
    shelf->rewind();
    while (!evict(*shelf, Shelf::Choice::changed).has_reached_end) {
    }
  }
}

void Store::scrub() {
  const std::scoped_lock lock(state_->disk_mutex);
  if (!state_->commons.disk.is_open()) return;
  const auto readers = state_->commons.count_readers();
  state_->free_dropped(*readers);
  state_->copy_changed();
  state_->commons.disk.discard_image();
  state_->rewrite_disk(*readers);
}

}  // namespace weir::state
