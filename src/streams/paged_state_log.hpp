#pragma once

#include "streams/state_log.hpp"

namespace weir::streams {

/// A `StateLog` whose snapshots are written a page at a time, between other writes, so that a large
/// state holds nobody up and is never in memory twice.
class PagedStateLog {
 public:
  /// Yields the current values of some more keys, or nothing at the end. Between them, the calls
  /// must list every key that is not written meanwhile. No write is under way during a call.
  using NextPage = std::function<std::vector<StateChange>()>;
  using BeginSnapshot = std::function<NextPage()>;

  PagedStateLog(Streams& streams, StreamHandle stream, PartitionId partition, Executor& owner,
                BeginSnapshot begin_snapshot);

  [[nodiscard]] Status load(const StateLog::Apply& apply);
  /// Says that a snapshot would take this much or more, which puts off the first after a `load`.
  void expect_live_bytes(size_t bytes) { live_bytes_ = bytes; }
  void write(std::vector<StateChange> changes, Callback<Status> done);

 private:
  struct Write {
    Bytes batch;
    /// Null for part of a snapshot.
    Callback<Status> done;
  };
  struct Rewriting {
    NextPage next_page;
    /// Where it began, and the size of what came before.
    Offset start;
    size_t outdated_bytes = 0;
    size_t written_bytes = 0;
  };

  [[nodiscard]] PartitionRef where() const { return {stream_.get(), partition_}; }
  [[nodiscard]] Caller caller() const { return {stream_->tenant}; }
  [[nodiscard]] bool is_mostly_outdated() const;

  void send_waiting();
  /// None once the snapshot is whole, when it also trims what came before.
  std::vector<Write> continue_rewriting();
  void finish(std::vector<Write> writes, const std::vector<Result<Appended>>& outcomes);

  Streams& streams_;
  const StreamHandle stream_;
  const PartitionId partition_;
  Executor& owner_;
  const BeginSnapshot begin_snapshot_;

  /// They go out together once the append under way ends.
  std::vector<Write> waiting_;
  bool is_busy_ = false;
  std::optional<Rewriting> rewriting_;
  Offset end_;
  size_t stored_bytes_ = 0;
  /// The size of the last snapshot.
  size_t live_bytes_ = 0;
};

}  // namespace weir::streams
