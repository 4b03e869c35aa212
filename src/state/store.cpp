#include "state/store.hpp"

#include <ranges>

#include "base/result.hpp"
#include "state/draft_state.hpp"

namespace weir::state {

Store::State::State(MemoryBudget& budget, Options given)
    : memory(budget),
      options(std::move(given)),
      commons(budget, options),
      tidier([this](const std::stop_token& stop) { keep_tidy(stop); }) {}

ShelfHandle Store::State::shelf_at(Place place) {
  const std::scoped_lock lock(shelves_mutex);
  ShelfHandle& shelf = shelves[place];
  if (!shelf) shelf = std::make_shared<Shelf>(commons, place);
  return shelf;
}

ShelfHandle Store::State::find_shelf(Place place) const {
  const std::scoped_lock lock(shelves_mutex);
  const auto found = shelves.find(place);
  return found == shelves.end() ? nullptr : found->second;
}

std::vector<ShelfHandle> Store::State::all_shelves() const {
  const std::scoped_lock lock(shelves_mutex);
  return shelves | std::views::values | std::ranges::to<std::vector>();
}

void Store::State::drop(SpaceId space, Version version) {
  const std::scoped_lock lock(shelves_mutex, counters_mutex);
  for (auto at = shelves.lower_bound({space, {}}); at != shelves.end() && at->first.space == space;
       ++at) {
    at->second->drop(version);
  }
  counters.erase(space);
}

Store::Store(MemoryBudget& memory, Options options)
    : state_(std::make_unique<State>(memory, std::move(options))) {}

Store::~Store() = default;

Snapshot Store::snapshot() { return state_->commons.snapshot(); }

void Store::prefetch(Place place, std::span<const ByteView> keys) const {
  if (const ShelfHandle shelf = state_->find_shelf(place)) shelf->prefetch(keys);
}

void Store::apply(const Draft& draft, Version version) {
  Draft::State& changes = draft.state();
  WEIR_ASSERT(draft.is_serial() && (changes.dropped.empty() || changes.held.all()));
  state_->commons.check_intact();
  changes.is_applied = true;
  try {
    for (const Layer* layer : changes.touched) {
      if (layer->changes.empty()) continue;
      Shelf::Writer writer(*layer->shelf, version);
      const std::span<Change* const> all = layer->changes;
      for (size_t place = 0; place < all.size(); ++place) {
        constexpr size_t lead = 8;
        if (place + lead < all.size()) writer.expect(all[place + lead]->hashed());
        const Change& change = *all[place];
        if (change.kind != Change::Kind::none) writer.set(change.hashed(), change.value());
      }
    }
  } catch (...) {
    state_->commons.is_broken = true;
    throw;
  }
  for (const SpaceId space : changes.dropped) state_->drop(space, version);
}

void Store::publish(Version version) { state_->commons.publish(version); }

void Store::restore(Place place, ByteView key, std::optional<ByteView> value) {
  Shelf::Writer(*state_->shelf_at(place), Version()).set(HashedKey(key), value);
  state_->relieve();
  state_->check_room();
}

void Store::restore_drop(SpaceId space) {
  state_->drop(space, Version());
  const std::scoped_lock lock(state_->disk_mutex);
  state_->free_dropped({});
}

int64_t Store::update_counter(SpaceId space,
                              const std::function<int64_t(std::optional<int64_t>)>& change) {
  const std::scoped_lock lock(state_->counters_mutex);
  const auto found = state_->counters.find(space);
  const bool is_set = found != state_->counters.end();
  const int64_t value = change(is_set ? std::optional(found->second.value) : std::nullopt);
  (is_set ? found->second : state_->counters[space]) = {value, true};
  if (!state_->has_changed_counters) state_->has_changed_counters = true;
  return value;
}

std::optional<int64_t> Store::counter(SpaceId space) const {
  const std::scoped_lock lock(state_->counters_mutex);
  const auto found = state_->counters.find(space);
  return found == state_->counters.end() ? std::nullopt : std::optional(found->second.value);
}

std::vector<std::pair<SpaceId, int64_t>> Store::take_counters(bool wants_all) {
  std::vector<std::pair<SpaceId, int64_t>> taken;
  if (!wants_all && !has_changed_counters()) return taken;
  const std::scoped_lock lock(state_->counters_mutex);
  for (auto& [space, counter] : state_->counters) {
    if (wants_all || std::exchange(counter.is_changed, false)) {
      taken.emplace_back(space, counter.value);
    }
  }
  if (!wants_all) state_->has_changed_counters = false;
  return taken;
}

bool Store::has_changed_counters() const { return state_->has_changed_counters; }

Store::Size Store::size_of(Place place) const {
  const ShelfHandle shelf = state_->find_shelf(place);
  return shelf ? shelf->size() : Size();
}

std::vector<SpaceId> Store::spaces_in(LaneId lane) const {
  const Version oldest = state_->commons.count_readers()->oldest();
  std::vector<SpaceId> spaces;
  for (const ShelfHandle& shelf : state_->all_shelves()) {
    if (shelf->place().lane != lane) continue;
    if (shelf->size().keys > 0 || shelf->has_changed_since(oldest)) {
      spaces.push_back(shelf->place().space);
    }
  }
  return spaces;
}

}  // namespace weir::state
