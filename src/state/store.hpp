#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/memory.hpp"
#include "state/ids.hpp"

namespace weir::state {

class Draft;

/// While a copy lives, the store keeps what a read at this version needs.
struct Snapshot {
  Version version;
  Pin pin;
};

/// The committed state. It is in memory up to a budget, and beyond that in a cache on disk.
/// Nothing relies on that cache, but a start can take over an *image* of it. Thread-safe.
///
/// A failure of the cache's disk is thrown as a `std::runtime_error`, here and by drafts.
class Store {
 public:
  struct Options {
    std::string spill_directory;
    /// What the committed state may take of the budget before it spills.
    size_t resident_bytes = 0;
    /// What one draft's changes may take. While all drafts together take twice that, only small
    /// ones may grow.
    size_t draft_bytes = 0;
  };

  Store(MemoryBudget& memory, Options options);
  ~Store();

  /// The latest published version. Cheap enough for every read by key.
  [[nodiscard]] Snapshot snapshot();

  /// A hint that these keys will soon be read.
  void prefetch(Place place, std::span<const ByteView> keys) const;

  /// Makes the changes of a serial draft the latest state, which the next holders of its lanes see.
  /// Within a lane, versions must not fall.
  void apply(const Draft& draft, Version version);
  /// Shows to snapshots all that was applied up to `version`. It never blocks for long.
  void publish(Version version);

  /// For recovery, before any draft begins: sets or erases a key, and forgets a space.
  void restore(Place place, ByteView key, std::optional<ByteView> value);
  void restore_drop(SpaceId space);

  /// Counters are outside transactions: no rollback takes one back. Each starts unset. `change`
  /// runs under a lock, gives the new value, which is returned, and may throw.
  int64_t update_counter(SpaceId space,
                         const std::function<int64_t(std::optional<int64_t>)>& change);
  [[nodiscard]] std::optional<int64_t> counter(SpaceId space) const;
  /// Those updated since they were last taken. With `wants_all` it gives every one that is set, and
  /// takes none.
  [[nodiscard]] std::vector<std::pair<SpaceId, int64_t>> take_counters(bool wants_all = false);
  [[nodiscard]] bool has_changed_counters() const;

  /// Roughly, at the latest version.
  struct Size {
    uint64_t keys = 0;
    uint64_t bytes = 0;
    uint64_t resident_bytes = 0;
  };
  [[nodiscard]] Size size_of(Place place) const;
  /// The spaces that have keys in the lane, or may have for a snapshot, sorted.
  [[nodiscard]] std::vector<SpaceId> spaces_in(LaneId lane) const;

  /// Makes an image that has each key's value as of some moment during the call, if anything has
  /// spilled. Keep it once all that has been applied is durable. These block, one at a time.
  [[nodiscard]] bool prepare_image(ByteView note);
  void keep_image();
  void discard_image();
  /// For recovery, in place of `restore`. `read_note` says which places to take from the image, or
  /// refuses it. Gives the latest version that it has taken a value of, if it has taken the image.
  using Wanted = std::function<bool(Place)>;
  [[nodiscard]] std::optional<Version> restore_image(
      const std::function<std::optional<Wanted>(ByteView note)>& read_note);
  /// How much it may have in memory.
  [[nodiscard]] size_t resident_limit_bytes() const;

  /// Returns once the cache's files hold no byte of a value that no snapshot can read. Blocks.
  void scrub();

  /// For the other files of this folder.
  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

}  // namespace weir::state
