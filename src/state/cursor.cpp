#include "state/draft_state.hpp"

namespace weir::state {

struct Cursor::State {
  /// Starts to read the store at the start of `from`.
  void seek(const Stretch& from) {
    scan.rest.assign(from.range(), from.direction);
    restart();
  }

  void restart() {
    scan.found.clear();
    scan.is_finished = scan.rest.is_empty();
    // Whatever is read ahead can cause a conflict.
    scan.step_keys = draft->remembers_reads ? 1 : 2;
    stored_at = 0;
    edition.reset();
  }

  void advance() {
    scan.version = draft->version(*layer);
    stored_at = 0;
    if (!draft->remembers_reads) return layer->shelf->advance(scan);
    Stretch read = scan.rest;
    layer->shelf->advance(scan);
    if (!scan.is_finished) read.stop_at(scan.rest);
    // Each key that was found has to be looked at again.
    constexpr size_t weight_of_key = 32;
    const size_t weight =
        sizeof read + read.least.size() + read.end.size() + weight_of_key * scan.found.count();
    const std::scoped_lock lock(draft->cursors_mutex);
    if (draft->has_room_for_read(*layer, weight)) layer->reads.ranges.push_back(std::move(read));
  }

  [[nodiscard]] bool has_stored() {
    while (stored_at == scan.found.count()) {
      if (scan.is_finished) return false;
      advance();
    }
    return true;
  }

  void take_stored() {
    key = scan.found.key(stored_at);
    value = *scan.found.value(stored_at++);
  }

  void take(const Change& change) {
    key = own_key.assign(change.key());
    value = own_value.assign(*change.value());
  }

  [[nodiscard]] const Change* peek_change() {
    if (edition != layer->edition) {
      walk = Walk<Change>(layer->in_order, rest.range(), rest.direction);
      edition = layer->edition;
    }
    return walk.peek(rest.range());
  }

  /// The changes that a cursor misses, since they came after `open`, could fill what looks empty.
  [[nodiscard]] bool sees_all_changes() const {
    return layer->in_order.size() == layer->changes.size();
  }

  void pass_erased(ByteView erased, bool is_first) {
    if (is_first) {
      gap = rest;
      if (!gap.has_end && gap.direction == Direction::backward) gap.reach(erased);
    }
    rest.pass(erased);
    const std::scoped_lock lock(draft->cursors_mutex);
    if (layer->gaps.leap(rest)) seek(rest);
  }

  void note_gap(size_t erased_count) {
    if (erased_count < Gaps::worthwhile_keys || !sees_all_changes()) return;
    gap.stop_at(rest);
    const std::scoped_lock lock(draft->cursors_mutex);
    layer->gaps.add(gap.least, gap.end);
  }

  [[nodiscard]] bool next_merged() {
    for (size_t erased_count = 0;; ++erased_count) {
      const Change* const change = peek_change();
      const bool is_stored = has_stored();
      const ByteView stored_key = is_stored ? scan.found.key(stored_at) : ByteView();
      if (change == nullptr && !is_stored) {
        note_gap(erased_count);
        return false;
      }
      if (change == nullptr ||
          (is_stored && comes_before(stored_key, change->key(), rest.direction))) {
        take_stored();
      } else {
        walk.step();
        const bool is_over_stored = is_stored && stored_key == change->key();
        if (is_over_stored) take_stored();
        if (change->kind == Change::Kind::put) {
          take(*change);
        } else if (change->kind == Change::Kind::erase || !is_over_stored) {
          pass_erased(change->key(), erased_count == 0);
          continue;
        }
      }
      note_gap(erased_count);
      rest.pass(key);
      return true;
    }
  }

  Draft::State* draft = nullptr;
  Layer* layer = nullptr;
  Scan scan;
  size_t stored_at = 0;

  /// Whether the place had changes at `open`. If not, the rest of this group is unused.
  bool is_merging = false;
  Stretch rest;
  Walk<Change> walk;
  /// The layer's, when `walk` was made.
  std::optional<uint64_t> edition;
  /// Starts where the latest run of erased keys did.
  Stretch gap;

  ByteView key;
  ByteView value;
  /// Copies, since a change's bytes go when the draft is written.
  Bytes own_key;
  Bytes own_value;
  /// What `find` gave.
  Bytes found;
};

Cursor::Cursor() : state_(std::make_unique<State>()) {}

Cursor::~Cursor() = default;

void Cursor::open(Draft& draft, Place place, KeyRange range, Direction direction) {
  State& state = *state_;
  state.draft = &draft.state();
  const std::scoped_lock lock(state.draft->cursors_mutex);
  state.layer = &state.draft->touch(place);
  state.is_merging = !state.layer->changes.empty();
  if (!state.is_merging) {
    state.scan.rest.assign(range, direction);
    return state.restart();
  }
  state.layer->sort();
  state.rest.assign(range, direction);
  state.layer->gaps.leap(state.rest);
  state.seek(state.rest);
}

bool Cursor::next() {
  if (state_->is_merging) return state_->next_merged();
  if (!state_->has_stored()) return false;
  state_->take_stored();
  return true;
}

std::optional<ByteView> Cursor::find(Draft& draft, Place place, ByteView key) {
  Draft::State& changes = draft.state();
  std::unique_lock lock(changes.cursors_mutex);
  Layer& layer = changes.touch(place);
  lock.unlock();
  const HashedKey hashed(key);
  if (const Change* change = layer.find(hashed)) {
    if (change->kind == Change::Kind::erase) return std::nullopt;
    return state_->found.assign(*change->value());
  }
  if (!changes.read(layer, hashed, &state_->found)) return std::nullopt;
  return state_->found;
}

ByteView Cursor::key() const { return state_->key; }
ByteView Cursor::value() const { return state_->value; }

}  // namespace weir::state
