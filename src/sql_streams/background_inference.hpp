#pragma once

#include <atomic>

#include "sql_streams/summaries.hpp"

namespace weir::registry {
class Service;
}

namespace weir::sql_streams {

/// Summarises new records at the lowest priority unless ingest is very heavy, so that queries find
/// the work done, and stores the summaries. When nothing is appended, it only looks twice a second
/// for a transaction that has ended. Thread-safe.
class BackgroundInference {
 public:
  BackgroundInference(streams::Streams& streams, const registry::Service& registry,
                      Summaries& summaries);
  ~BackgroundInference() { stop(); }

  void stop();

 private:
  void tick();
  [[nodiscard]] bool has_transaction_ended() const;
  /// False if it gave way before it had seen every stream that has changed.
  bool visit_streams();
  [[nodiscard]] Status keep_stored_summaries();
  [[nodiscard]] bool must_yield() const;

  streams::Streams& streams_;
  const registry::Service& registry_;
  Summaries& summaries_;
  std::atomic<bool> stopping_ = false;

  /// `Streams::appended_bytes` when the last whole visit began.
  uint64_t visited_bytes_;
  /// The time of its cut.
  LogicalTime visited_time_;
  /// How many transactions it found open.
  size_t visited_undecided_ = 0;
  /// The start of the period over which the rate of ingest is judged.
  uint64_t period_bytes_;
  Instant period_start_;
  /// The catalog's version when the summaries of deleted streams were last discarded.
  std::optional<uint64_t> swept_version_;
  Instant next_sweep_;
  std::unique_ptr<Executor> thread_;
};

}  // namespace weir::sql_streams
