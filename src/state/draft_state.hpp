#pragma once

#include <absl/container/flat_hash_map.h>

#include "state/arena.hpp"
#include "state/draft.hpp"
#include "state/store_state.hpp"

namespace weir::state {

/// What a draft has done to one key, whose bytes follow it.
struct Change {
  /// `none` lets the store show through.
  enum class Kind : uint8_t { none, put, erase };

  [[nodiscard]] ByteView key() const { return {reinterpret_cast<const char*>(this + 1), key_size}; }
  [[nodiscard]] HashedKey hashed() const { return {key(), hash}; }
  [[nodiscard]] std::optional<ByteView> value() const {
    return kind == Kind::put ? std::optional(ByteView(bytes, size)) : std::nullopt;
  }

  size_t hash = 0;
  char* bytes = nullptr;
  uint32_t size = 0;
  uint32_t key_size = 0;
  /// Among the layer's changes.
  uint32_t position = 0;
  /// How many entries of the undo log are for it, and one past the place of the last.
  uint32_t undo_count = 0;
  uint32_t undo_end = 0;
  Kind kind = Kind::none;
};

/// What an optimistic draft has read of one place.
struct Reads {
  /// Too much to remember, so any change of the place is a conflict.
  bool is_whole = false;
  std::vector<Bytes> keys;
  std::vector<Stretch> ranges;
};

/// A draft's part of one place. It is kept, empty, for the draft's next use.
struct Layer {
  /// Null if the store shows through.
  [[nodiscard]] const Change* find(HashedKey key) const {
    if (changes.empty()) return nullptr;
    const auto found = by_key.find(key);
    return found == by_key.end() || found->item->kind == Change::Kind::none ? nullptr : found->item;
  }
  /// Brings `in_order` up to date.
  void sort();
  void remove(Change& change);
  void clear();

  ShelfHandle shelf;
  bool is_touched = false;
  std::vector<Change*> changes;
  HashIndex<Change> by_key;
  /// The first of `changes`: as many as there were when a cursor last looked.
  OrderedIndex<Change> in_order;
  /// Rises when `in_order` changes.
  uint64_t edition = 0;
  /// In the store and the changes together.
  Gaps gaps{SIZE_MAX};
  Reads reads;
};

struct Draft::State {
  explicit State(Store::State& owner) : store(owner), account(owner.memory) {}

  /// The layer of a place that is about to be used. A serial draft takes the lane.
  Layer& touch(Place place) {
    const auto found = layers.find({place.space, place.lane});
    return found != layers.end() && found->second->is_touched ? *found->second : first_touch(place);
  }
  Layer& first_touch(Place place);
  void take(Lanes lanes);
  /// `Version::max()` if it is serial.
  [[nodiscard]] Version version(const Layer& layer) const {
    if (is_read_apart(layer.shelf->place())) return derived->version;
    return is_serial ? Version::max() : snapshot.version;
  }
  [[nodiscard]] bool is_read_apart(Place place) const { return derived && is_derived(place.space); }

  /// Looks beneath the changes; see `Shelf::get`.
  bool read(Layer& layer, HashedKey key, Bytes* value);
  /// Whether a read of about this weight is to be remembered by itself.
  [[nodiscard]] bool has_room_for_read(Layer& layer, size_t bytes);
  [[nodiscard]] bool is_current(Layer& layer) const;

  /// Throws if it may not grow to this size.
  void make_room(size_t bytes);
  void set_account(size_t bytes);
  void write(Layer& layer, HashedKey key, Change::Kind kind, ByteView value);
  void assign(Layer& layer, Change& change, Change::Kind kind, char* bytes, uint32_t size);
  void free_if_idle(Layer& layer, Change& change);
  [[nodiscard]] size_t size_bytes() const;

  Store::State& store;
  bool is_open = false;
  bool is_serial = false;
  bool is_confined = false;
  bool is_deriving = false;
  bool is_applied = false;
  bool remembers_reads = false;
  Lanes held;
  Patience patience;
  Snapshot snapshot;
  std::optional<Snapshot> derived;

  absl::flat_hash_map<std::pair<SpaceId, LaneId>, std::unique_ptr<Layer>> layers;
  std::vector<Layer*> touched;
  std::vector<SpaceId> dropped;
  Arena arena;
  Account account;
  /// All of them, and those whose kind is not `none`.
  size_t change_count = 0;
  size_t effective_count = 0;
  size_t read_bytes = 0;
  /// What `get` last found in the store.
  Bytes found;

  /// What a change was before. With no change, it stands for a drop.
  struct Undo {
    Layer* layer = nullptr;
    Change* change = nullptr;
    char* bytes = nullptr;
    uint32_t size = 0;
    Change::Kind kind = Change::Kind::none;
  };
  std::vector<Undo> undo_log;
  /// The latest that can be returned to.
  std::optional<Mark> last_mark;

  /// Cursors take it to change anything here, since several threads may have one.
  std::mutex cursors_mutex;
};

}  // namespace weir::state
