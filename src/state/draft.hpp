#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stdexcept>

#include "state/store.hpp"

namespace weir::state {

/// Thrown when a serial draft needs a lane that it cannot wait for without risking a deadlock. Its
/// owner ends it, and starts again with these lanes. It is no `std::exception`, so that no handler
/// of users' errors takes it.
struct LanesWanted {
  Lanes lanes;
};

/// Thrown when a draft's changes pass the limits of `Store::Options::draft_bytes`.
struct DraftTooLarge : std::length_error {
  using length_error::length_error;
};

/// Walks one map in order, with the draft's own changes. The draft may be written meanwhile; the
/// cursor then may or may not see those writes. It may be used again, and allocates little then.
class Cursor {
 public:
  Cursor();
  ~Cursor();

  /// Copies the range. Several threads may read one draft, each by its own cursor, while none
  /// writes it. A serial draft must then already hold the lane.
  void open(Draft& draft, Place place, KeyRange range = {},
            Direction direction = Direction::forward);
  /// Moves to the first entry, or the next. False at the end.
  [[nodiscard]] bool next();
  /// Valid until the next call of `next` or `open`.
  [[nodiscard]] ByteView key() const;
  [[nodiscard]] ByteView value() const;

  /// `Draft::get` for one of several threads. It leaves the walk as it is, and the value is valid
  /// until the next `find`.
  [[nodiscard]] std::optional<ByteView> find(Draft& draft, Place place, ByteView key);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Changes that have not been committed, laid over the store. It is used again and again. Not
/// thread-safe, but any thread may use it.
///
/// A *serial* draft holds lanes, one holder at a time and in turn, and reads their latest state.
/// An *optimistic* one holds none, reads a snapshot, and remembers which keys and ranges it read.
class Draft {
 public:
  explicit Draft(Store& store);
  ~Draft();

  /// Is called every few milliseconds of a wait for a lane, and may throw to give up.
  using Patience = std::function<void()>;

  /// Waits for the lanes, in order of their ids. The draft takes any other lane when it first
  /// touches it, or else throws `LanesWanted`.
  void begin(Lanes lanes, Patience patience);
  /// A draft that will never be committed need not remember its reads.
  void begin(Snapshot snapshot, bool remembers_reads);
  /// Serial, but it takes no lane as it goes. So it may only use keys that nobody else changes, and
  /// somebody must hold its `changed_lanes` while it is committed.
  void begin_deriving(Patience patience);
  /// Until `end`, it reads derived spaces as this has them, and never checks those reads.
  void read_derived_at(std::optional<Snapshot> snapshot);
  /// Makes a serial draft hold these lanes too, or throws `LanesWanted`.
  void hold(Lanes lanes);
  /// Until `end`, a serial draft takes no more lanes, and throws `LanesWanted` at once instead.
  void confine();
  /// Makes an optimistic draft serial: waits for the lanes that it has touched and `more`, and says
  /// whether all that it read is still the latest. If not, it must be ended.
  [[nodiscard]] bool validate(Lanes more, Patience patience);
  /// Forgets the changes, and lets go of the lanes or the snapshot. Harmless if it has not begun.
  void end();

  [[nodiscard]] bool is_open() const;
  [[nodiscard]] bool is_serial() const;
  [[nodiscard]] Lanes held() const;
  [[nodiscard]] Lanes changed_lanes() const;
  /// Whether somebody waits for a lane that it holds. Cheap.
  [[nodiscard]] bool is_awaited() const;

  /// The value is valid until the next call on the draft.
  [[nodiscard]] std::optional<ByteView> get(Place place, ByteView key);
  /// A hint that these keys, a few dozen at most, will soon be read.
  void prefetch(Place place, std::span<const ByteView> keys);
  void put(Place place, ByteView key, ByteView value);
  /// A key that only this draft has put leaves no change behind.
  void erase(Place place, ByteView key);
  /// Frees a space in every lane, and its counter, at the commit, by when the draft must hold all
  /// lanes. Nothing may use the space afterwards.
  void drop(SpaceId space);

  /// A point to come back to. Reads stay remembered.
  using Mark = size_t;
  [[nodiscard]] Mark mark();
  void undo(Mark mark);
  /// Gives up all marks, and what undoing to them would need.
  void settle();

  [[nodiscard]] bool has_changes() const;
  [[nodiscard]] size_t size_bytes() const;
  /// Gives the last change of each key, with those of a place together. No value is an erasure.
  using Visit = std::function<void(Place, ByteView key, std::optional<ByteView> value)>;
  void for_each_change(const Visit& visit) const;
  /// They take effect after the changes.
  [[nodiscard]] std::span<const SpaceId> dropped() const;

  /// For the other files of this folder.
  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

}  // namespace weir::state
