#pragma once

#include "circuits/exchange.hpp"

namespace weir::circuits {

/// Weighted rows in keyed state, in the order of their bytes.
class Bag {
 public:
  struct Entry : Change {
    /// For a join: the weight of the rows that it matches.
    int64_t matches = 0;
  };

  Bag(state::Draft& draft, state::Place place) : draft_(draft), place_(place) {}

  /// Gives the row's weight before the change.
  int64_t add(const Change& change, int64_t matches = 0);
  /// For a row that is never taken back. It is stored beside any equal one, which spares a look-up.
  /// No two calls for a key may have the same `serial`.
  void append(const Change& change, int64_t serial, int64_t matches);
  [[nodiscard]] bool has(const Change& change) { return !!draft_.get(place_, change.bytes); }
  /// Sets the row's weight, whatever it was.
  void set(const Change& change, int64_t matches = 0);
  void erase(const Change& change) { draft_.erase(place_, change.bytes); }

  /// There is one walk at a time. It may or may not see what is written meanwhile.
  void open(ByteView least, std::optional<ByteView> end,
            state::Direction direction = state::Direction::forward) {
    cursor_.open(draft_, place_, {least, end}, direction);
  }
  void open_key(ByteView key) { open(key, end_.assign(key).append("\xff\xff")); }
  /// Valid until the next call. Null at the end.
  [[nodiscard]] const Entry* next();

  /// Erases rows from `least` up to `end` while the part has room. True if none is left.
  bool clear(const Part& part, ByteView least, ByteView end);

 private:
  state::Draft& draft_;
  const state::Place place_;
  state::Cursor cursor_;
  Entry entry_;
  Bytes end_;
  Bytes numbered_;
};

/// Keys in the order of a time, at which the frontier passes them.
class Timers {
 public:
  Timers(Part& part, state::Place place) : part_(part), place_(place) {}

  void set(int64_t time, ByteView key) { part_.draft.put(place_, stored(time, key), {}); }
  void cancel(int64_t time, ByteView key) { part_.draft.erase(place_, stored(time, key)); }

  /// Gives `expire` each key whose time is before `frontier`, while the part has room. It says
  /// whether it has finished with the key.
  void fire(int64_t frontier, const std::function<bool(ByteView key)>& expire);

 private:
  ByteView stored(int64_t time, ByteView key);

  Part& part_;
  const state::Place place_;
  state::Cursor cursor_;
  Bytes stored_;
};

/// A column of the key, by which all of a key's state can be freed.
struct Expiry {
  size_t column = 0;
  Frontier frontier;
};

}  // namespace weir::circuits
