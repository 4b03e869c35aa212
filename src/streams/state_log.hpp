#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "streams/streams.hpp"

namespace weir::streams {

/// Sets a key of a state machine's state, or erases it if there is no value.
struct StateChange {
  Bytes key;
  std::optional<Bytes> value;
};

/// Keeps a state machine's keyed state in one partition of an internal stream.
///
/// When most of the partition is outdated, the log appends the live keys again and trims what came
/// before them, so loading takes time in proportion to the state and not to its history.
///
/// Not thread-safe: `owner` runs every call but `load`, and every callback. The log must outlive
/// `owner`'s last job.
class StateLog {
 public:
  /// Must list the current value of every key, counting just the changes whose `write` has
  /// succeeded. It is called only while no write is under way.
  using Snapshot = std::function<std::vector<StateChange>()>;
  using Apply = std::function<Status(ByteView key, std::optional<ByteView> value)>;

  StateLog(Streams& streams, StreamHandle stream, PartitionId partition, Executor& owner,
           Snapshot snapshot);
  ~StateLog();

  /// Gives every stored change to `apply`, oldest first. Blocks. Call it once, before any write.
  [[nodiscard]] Status load(const Apply& apply);

  /// Stores the changes atomically. Writes complete in the order made. They may use the disk
  /// reserve (a coordinator's, half of it), so they go on for a time when users' appends are
  /// refused.
  void write(std::vector<StateChange> changes, Callback<Status> done);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::streams
