#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "state/draft.hpp"
#include "streams/streams.hpp"

/// Makes keyed state durable, together with the events that its transactions emit.
namespace weir::commits {

/// A valid, uncompressed batch of nobody in particular, which its stream's rules allow.
struct Events {
  streams::StreamHandle stream;
  PartitionId partition;
  Bytes batch;
};

/// The state and the streams at one moment, which splits no commit.
struct View {
  state::Snapshot snapshot;
  streams::Cut cut;
};

/// Whether a stored batch came from a commit, and not from outside.
[[nodiscard]] bool is_emitted(const record::Batch& batch);

/// Gathers commits into *rounds*, one at a time. A round has a part in the log of each lane that it
/// changes, and counts only if every part is stored. Its events are in it too, and go to their
/// streams, exactly once, when it is durable. Only then is its version published. Thread-safe.
class Log {
 public:
  /// Fills the empty store, and delivers what a crash left undelivered. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Log>> open(streams::Streams& streams,
                                                         state::Store& store);
  ~Log();
  /// Finishes what it can, fails the waits that remain, and refuses more. Call it before
  /// `Streams::close`. Blocks.
  void stop();

  /// Fails a commit as `concurrent_change` if another after `since` has emitted to these streams.
  struct Condition {
    state::Version since;
    std::span<const StreamId> streams;
  };

  /// Applies serial drafts to the store and queues them, with the events and the counters that have
  /// changed, as one atomic commit. The caller then ends the drafts. It does not wait. With nothing
  /// to store it gives the latest version. On failure nothing has been done.
  [[nodiscard]] Result<state::Version> commit(std::span<state::Draft* const> drafts,
                                              std::vector<Events> events,
                                              const Condition& condition = {});
  /// That of the last commit, durable or not.
  [[nodiscard]] state::Version latest() const;

  using IsCancelled = std::function<bool()>;
  /// Blocks until the version is published. Fails as `outcome_unknown` if it is given up on.
  [[nodiscard]] Status await(state::Version version, const IsCancelled& is_cancelled);
  /// Blocks while too much is queued. Call it before beginning a draft.
  [[nodiscard]] Status await_room(const IsCancelled& is_cancelled);

  /// It holds every published version, and every append acknowledged before the call. Blocks.
  [[nodiscard]] Result<View> view(const IsCancelled& is_cancelled);

  /// Brings the checkpoints up to date, so that a restart replays no log. Blocks.
  [[nodiscard]] Status checkpoint(const IsCancelled& is_cancelled);
  /// Leaves no stored byte of a value that has been replaced or erased, or of a delivered event, in
  /// the logs, the checkpoints or the store's cache. Blocks.
  [[nodiscard]] Status scrub(const IsCancelled& is_cancelled);

 private:
  struct State;
  explicit Log(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weir::commits
