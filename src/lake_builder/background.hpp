#pragma once

#include <atomic>

#include "lake_builder/housekeeping.hpp"

namespace weir::lake_builder {

/// Holds work back while ingest is so fast that building would slow it. Thread-safe.
class Pace {
 public:
  explicit Pace(streams::Streams& streams);

  /// While ingest is busy, true for nine tenths of the time.
  [[nodiscard]] bool must_pause();

 private:
  streams::Streams& streams_;
  std::mutex mutex_;
  Instant sampled_at_;
  uint64_t sampled_bytes_;
  bool is_busy_ = false;
};

/// The thread that gives turns to the streams that have changed, and looks after the folder.
class Background {
 public:
  Background(Workshop& workshop, Gate& gate, Patrol& patrol, const Options& options,
             const std::atomic<bool>& is_stopping);
  /// `is_stopping` must be set.
  ~Background() { thread_->stop(); }

 private:
  struct Watched {
    /// Of all that its columns depend on, records aside.
    size_t stamp = 0;
    /// Neither a failed turn nor files with removed records are taken up again sooner.
    Instant failed_until;
    Instant revised_until;
  };

  void tick();
  [[nodiscard]] Status find_changed();
  void note_large(std::span<const streams::StreamHandle> streams);
  [[nodiscard]] Status look_after_folder();
  [[nodiscard]] Status compare_tables();
  [[nodiscard]] size_t stamp_of(const streams::Stream& stream) const;
  /// Returns whether the stream needs another turn.
  bool visit(const Caller& caller, StreamId stream);

  Workshop& workshop_;
  Gate& gate_;
  Patrol& patrol_;
  const Options options_;
  const Cancelled is_stopping_;
  Pace pace_;

  std::map<StreamId, TenantId> due_;
  std::map<StreamId, Watched> watched_;
  bool has_backlog_ = false;
  LogicalTime listed_at_;
  uint64_t catalog_version_ = 0;
  Instant next_sweep_;
  uint64_t sweeps_ = 0;
  std::unique_ptr<Executor> thread_;
};

}  // namespace weir::lake_builder
