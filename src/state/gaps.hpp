#pragma once

#include <map>

#include "state/ids.hpp"

namespace weir::state {

/// Sets `to` to the least key that is greater than `key`.
inline void assign_successor(Bytes& to, ByteView key) { to.assign(key).push_back('\0'); }

[[nodiscard]] inline bool comes_before(ByteView key, ByteView other, Direction direction) {
  return direction == Direction::forward ? key < other : key > other;
}

/// What is left of a walk over a range of keys.
struct Stretch {
  void assign(KeyRange range, Direction way);
  /// Leaves what comes after `key`.
  void pass(ByteView key);
  /// Leaves `key` and what comes after.
  void reach(ByteView key);
  /// Leaves what comes before `rest`, which is a later state of the same walk.
  void stop_at(const Stretch& rest);

  [[nodiscard]] KeyRange range() const {
    return {least, has_end ? std::optional<ByteView>(end) : std::nullopt};
  }
  [[nodiscard]] bool is_empty() const { return has_end && least >= end; }

  Bytes least;
  Bytes end;
  bool has_end = false;
  Direction direction = Direction::forward;
};

/// Ranges that walks have found to hold only erased keys, which later ones can leap. Without them a
/// queue would pass, at each look at its head, all that was ever taken from it. Not thread-safe.
class Gaps {
 public:
  /// A walk that passes this many erased keys in a row should tell of it.
  static constexpr size_t worthwhile_keys = 4;

  explicit Gaps(size_t most) : most_(most) {}

  void add(ByteView least, ByteView end);
  /// Call it for a key that is no longer erased.
  void fill(ByteView key) {
    if (!is_empty()) split(key);
  }
  /// Moves the start of the walk past the gap that it is in, and says whether there was one.
  bool leap(Stretch& stretch) const;

  [[nodiscard]] bool is_empty() const { return least_by_end_.empty(); }
  void clear() { least_by_end_.clear(); }

 private:
  void split(ByteView key);

  const size_t most_;
  std::map<Bytes, Bytes, std::less<>> least_by_end_;
};

}  // namespace weir::state
