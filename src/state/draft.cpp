#include "state/draft.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/result.hpp"
#include "state/draft_state.hpp"

namespace weir::state {
namespace {

/// Bounds a draft's memory of reads, and so the time for which it holds lanes to check them.
constexpr size_t most_read_bytes = 2 * mib;
/// How much of each thing an ended draft keeps room for.
constexpr size_t most_kept = 4096;
constexpr size_t most_kept_layers = 256;

template <typename Items>
void clear_and_trim(Items& items) {
  items.clear();
  if (items.capacity() > most_kept) Items().swap(items);
}

template <typename Visit>
void for_each_lane(Lanes lanes, Visit visit) {
  for (auto bits = lanes.to_ulong(); bits != 0; bits &= bits - 1) visit(std::countr_zero(bits));
}

}  // namespace

void Layer::sort() {
  if (in_order.size() == changes.size()) return;
  for (size_t at = in_order.size(); at < changes.size(); ++at) {
    in_order.insert(in_order.end(), Ranked(changes[at]));
  }
  ++edition;
}

void Layer::remove(Change& change) {
  const auto swap_with = [&](size_t position) {
    Change& other = *changes[position];
    std::swap(changes[change.position], changes[position]);
    std::swap(change.position, other.position);
  };
  if (change.position < in_order.size()) {
    in_order.erase(Ranked(&change));
    ++edition;
    swap_with(in_order.size());
  }
  swap_with(changes.size() - 1);
  changes.pop_back();
  by_key.erase(change.hashed());
}

void Layer::clear() {
  is_touched = false;
  clear_and_trim(changes);
  if (!by_key.empty() || by_key.capacity() > most_kept) by_key.clear();
  if (!in_order.empty()) in_order.clear();
  if (!gaps.is_empty()) gaps.clear();
  reads.is_whole = false;
  clear_and_trim(reads.keys);
  clear_and_trim(reads.ranges);
}

Layer& Draft::State::first_touch(Place place) {
  WEIR_ASSERT(is_open);
  if (is_serial && !held[place.lane.value] && !is_deriving && !is_read_apart(place))
    take(Lanes().set(place.lane.value));
  store.commons.check_intact();
  std::unique_ptr<Layer>& layer = layers[{place.space, place.lane}];
  if (!layer) layer = std::make_unique<Layer>();
  if (!layer->shelf || layer->shelf->dropped_at() != Version::max()) {
    layer->shelf = store.shelf_at(place);
  }
  layer->is_touched = true;
  layer->reads.is_whole = !remembers_reads;
  touched.push_back(layer.get());
  return *layer;
}

void Draft::State::take(Lanes lanes) {
  for_each_lane(lanes & ~held, [&](unsigned lane) {
    if (is_confined) throw LanesWanted{held | lanes};
    LaneLock& lock = store.lanes[lane].lock;
    if ((held >> lane).none()) {
      lock.take(patience);
    } else if (!lock.try_take()) {
      throw LanesWanted{held | lanes};
    }
    held.set(lane);
  });
}

bool Draft::State::has_room_for_read(Layer& layer, size_t bytes) {
  if (layer.reads.is_whole) return false;
  if (read_bytes + bytes > most_read_bytes) {
    layer.reads = {.is_whole = true};
    return false;
  }
  read_bytes += bytes;
  return true;
}

bool Draft::State::read(Layer& layer, HashedKey key, Bytes* value) {
  if (remembers_reads) {
    const std::scoped_lock lock(cursors_mutex);
    std::vector<Bytes>& keys = layer.reads.keys;
    const bool is_repeat = !keys.empty() && keys.back() == key.item;
    if (!is_repeat && has_room_for_read(layer, sizeof(Bytes) + key.item.size()))
      keys.emplace_back(key.item);
  }
  return layer.shelf->get(key, version(layer), value);
}

bool Draft::State::is_current(Layer& layer) const {
  Shelf& shelf = *layer.shelf;
  if (is_read_apart(shelf.place()) || !shelf.has_changed_since(snapshot.version)) return true;
  if (layer.reads.is_whole || shelf.dropped_at() != Version::max()) return false;
  for (const Bytes& key : layer.reads.keys) {
    if (shelf.has_changed_since(snapshot.version, HashedKey(key))) return false;
  }
  Scan scan{.version = snapshot.version, .wants_changes = true, .step_keys = 64};
  for (const Stretch& range : layer.reads.ranges) {
    scan.rest = range;
    do {
      shelf.advance(scan);
      if (scan.found.count() > 0) return false;
    } while (!scan.is_finished);
  }
  return true;
}

size_t Draft::State::size_bytes() const {
  // For its places in the layer's list and indexes.
  constexpr size_t bytes_per_change = 48;
  return arena.size_bytes() + change_count * bytes_per_change + undo_log.size() * sizeof(Undo);
}

void Draft::State::assign(Layer& layer, Change& change, Change::Kind kind, char* bytes,
                          uint32_t size) {
  if (change.bytes != nullptr) arena.give_back(change.bytes, change.size);
  if (kind != Change::Kind::erase) layer.gaps.fill(change.key());
  if (change.kind == Change::Kind::none) ++effective_count;
  if (kind == Change::Kind::none) --effective_count;
  change.kind = kind;
  change.bytes = bytes;
  change.size = size;
  free_if_idle(layer, change);
}

void Draft::State::free_if_idle(Layer& layer, Change& change) {
  if (change.kind != Change::Kind::none || change.undo_count > 0) return;
  layer.remove(change);
  --change_count;
  arena.give_back(reinterpret_cast<char*>(&change), sizeof change + change.key_size);
}

void Draft::State::make_room(size_t bytes) {
  const size_t limit = std::min<size_t>(store.options.draft_bytes, UINT32_MAX / 2);
  if (bytes - arena.free_bytes() > limit) {
    throw DraftTooLarge(fmt::format(
        "the transaction's changes take over {} MiB; commit in smaller parts, or raise --memory",
        limit / mib));
  }
  if (bytes < account.bytes() + Account::step_bytes) return;
  // Open transactions may stay for as long as their clients like, and must not stop the others.
  const size_t shared_limit = (is_serial ? 4 : 2) * limit;
  if (bytes > limit / 64 && store.drafts_bytes + bytes - account.bytes() > shared_limit) {
    throw DraftTooLarge(fmt::format(
        "the changes of open transactions take over {} MiB; try again later, or raise --memory",
        shared_limit / mib));
  }
  set_account(bytes);
}

void Draft::State::set_account(size_t bytes) {
  const size_t before = account.bytes();
  account.set(bytes);
  if (account.bytes() != before) store.drafts_bytes += account.bytes() - before;
}

void Draft::State::write(Layer& layer, HashedKey hashed, Change::Kind kind, ByteView value) {
  const ByteView key = hashed.item;
  make_room(size_bytes() + key.size() + value.size());
  const auto add = [&](const auto& construct) {
    auto* const made = new (arena.take(sizeof(Change) + key.size())) Change{hashed.hash};
    made->key_size = key.size();
    made->position = layer.changes.size();
    key.copy(reinterpret_cast<char*>(made + 1), key.size());
    layer.changes.push_back(made);
    ++change_count;
    construct(made, hashed.hash);
  };
  Change& change = *layer.by_key.lazy_emplace(hashed, add)->item;
  // Only the first change after a mark needs undoing.
  if (last_mark && change.undo_end <= *last_mark) {
    undo_log.push_back(
        {&layer, &change, std::exchange(change.bytes, nullptr), change.size, change.kind});
    change.undo_end = undo_log.size();
    ++change.undo_count;
  }
  char* const bytes = value.empty() ? nullptr : arena.take(value.size());
  value.copy(bytes, value.size());
  assign(layer, change, kind, bytes, value.size());
}

Draft::Draft(Store& store) : state_(std::make_unique<State>(store.state())) {}

Draft::~Draft() { end(); }

void Draft::begin(Lanes lanes, Patience patience) {
  WEIR_ASSERT(!state_->is_open);
  state_->is_open = state_->is_serial = true;
  state_->patience = std::move(patience);
  try {
    state_->take(lanes);
  } catch (...) {
    end();
    throw;
  }
}

void Draft::begin(Snapshot snapshot, bool remembers_reads) {
  WEIR_ASSERT(!state_->is_open);
  state_->is_open = true;
  state_->snapshot = std::move(snapshot);
  state_->remembers_reads = remembers_reads;
}

void Draft::begin_deriving(Patience patience) {
  begin(Lanes(), std::move(patience));
  state_->is_deriving = true;
}

void Draft::read_derived_at(std::optional<Snapshot> snapshot) {
  state_->derived = std::move(snapshot);
  // What it has read of them is then like any other read.
  if (state_->derived || !state_->is_serial) return;
  Lanes lanes;
  for (const Layer* layer : state_->touched) lanes.set(layer->shelf->place().lane.value);
  state_->take(lanes);
}

void Draft::hold(Lanes lanes) {
  WEIR_ASSERT(state_->is_serial);
  state_->take(lanes);
}

void Draft::confine() { state_->is_confined = true; }

bool Draft::validate(Lanes more, Patience patience) {
  State& state = *state_;
  WEIR_ASSERT(state.is_open && !state.is_serial);
  for (const Layer* layer : state.touched) more.set(layer->shelf->place().lane.value);
  state.patience = std::move(patience);
  state.take(state.dropped.empty() ? more : all_lanes);
  if (!std::ranges::all_of(state.touched, [&](Layer* layer) { return state.is_current(*layer); })) {
    return false;
  }
  state.is_serial = true;
  state.remembers_reads = false;
  state.snapshot = {};
  return true;
}

void Draft::end() {
  State& state = *state_;
  if (!state.is_open) return;
  for_each_lane(std::exchange(state.held, {}),
                [&](unsigned lane) { state.store.lanes[lane].lock.release(); });
  state.is_open = state.is_serial = state.is_confined = state.is_deriving = state.remembers_reads =
      false;
  state.derived.reset();
  state.patience = nullptr;
  state.snapshot = {};
  for (Layer* layer : state.touched) layer->clear();
  state.touched.clear();
  if (state.layers.size() > most_kept_layers) state.layers.clear();
  state.dropped.clear();
  state.arena.reset();
  state.set_account(0);
  state.change_count = state.effective_count = state.read_bytes = 0;
  clear_and_trim(state.found);
  clear_and_trim(state.undo_log);
  state.last_mark.reset();
  if (std::exchange(state.is_applied, false)) state.store.relieve();
}

bool Draft::is_open() const { return state_->is_open; }
bool Draft::is_serial() const { return state_->is_serial; }
Lanes Draft::held() const { return state_->held; }

Lanes Draft::changed_lanes() const {
  Lanes lanes;
  for (const Layer* layer : state_->touched) {
    if (!layer->changes.empty()) lanes.set(layer->shelf->place().lane.value);
  }
  return lanes;
}

bool Draft::is_awaited() const {
  bool is_any = false;
  for_each_lane(state_->held,
                [&](unsigned lane) { is_any |= state_->store.lanes[lane].lock.is_awaited(); });
  return is_any;
}

std::optional<ByteView> Draft::get(Place place, ByteView key) {
  Layer& layer = state_->touch(place);
  const HashedKey hashed(key);
  if (const Change* change = layer.find(hashed)) return change->value();
  if (!state_->read(layer, hashed, &state_->found)) return std::nullopt;
  return state_->found;
}

void Draft::prefetch(Place place, std::span<const ByteView> keys) {
  state_->touch(place).shelf->prefetch(keys);
}

void Draft::put(Place place, ByteView key, ByteView value) {
  state_->store.check_room();
  state_->write(state_->touch(place), HashedKey(key), Change::Kind::put, value);
}

void Draft::erase(Place place, ByteView key) {
  Layer& layer = state_->touch(place);
  const HashedKey hashed(key);
  const auto found = layer.by_key.find(hashed);
  if (found != layer.by_key.end() && found->item->kind == Change::Kind::erase) return;
  const bool is_own = found != layer.by_key.end() && !state_->read(layer, hashed, nullptr);
  state_->write(layer, hashed, is_own ? Change::Kind::none : Change::Kind::erase, {});
}

void Draft::drop(SpaceId space) {
  state_->dropped.push_back(space);
  if (state_->last_mark) state_->undo_log.emplace_back();
}

Draft::Mark Draft::mark() { return *(state_->last_mark = state_->undo_log.size()); }

void Draft::undo(Mark mark) {
  State& state = *state_;
  for (; state.undo_log.size() > mark; state.undo_log.pop_back()) {
    const State::Undo& before = state.undo_log.back();
    if (before.change == nullptr) {
      state.dropped.pop_back();
      continue;
    }
    --before.change->undo_count;
    before.change->undo_end = 0;
    state.assign(*before.layer, *before.change, before.kind, before.bytes, before.size);
  }
  if (state.last_mark) state.last_mark = state.undo_log.size();
}

void Draft::settle() {
  State& state = *state_;
  for (const State::Undo& before : state.undo_log) {
    if (before.change == nullptr) continue;
    if (before.bytes != nullptr) state.arena.give_back(before.bytes, before.size);
    --before.change->undo_count;
    before.change->undo_end = 0;
    state.free_if_idle(*before.layer, *before.change);
  }
  state.undo_log.clear();
  state.last_mark.reset();
}

bool Draft::has_changes() const { return state_->effective_count > 0 || !state_->dropped.empty(); }

size_t Draft::size_bytes() const { return state_->size_bytes() - state_->arena.free_bytes(); }

void Draft::for_each_change(const Visit& visit) const {
  for (const Layer* layer : state_->touched) {
    const Place place = layer->shelf->place();
    for (const Change* change : layer->changes) {
      if (change->kind != Change::Kind::none) visit(place, change->key(), change->value());
    }
  }
}

std::span<const SpaceId> Draft::dropped() const { return state_->dropped; }

}  // namespace weir::state
