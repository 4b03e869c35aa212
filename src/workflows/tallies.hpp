#pragma once

#include <mutex>

#include "reactions/processor.hpp"
#include "workflows/kept_errors.hpp"
#include "workflows/observation.hpp"

namespace weir::workflows {

/// A failure that has been dealt with.
struct Mishap {
  tables::ObjectId listener;
  /// Absent if the trigger has halted.
  std::optional<int64_t> error_id;
  Origin origin;
  std::string sqlstate;
  std::string message;
};

/// What has happened to one stream's records, other writers' too.
struct Observation::State {
  TenantId tenant;
  StreamId stream;
  /// By the first record of a batch, and by trigger.
  std::map<std::tuple<PartitionId, Offset, tables::ObjectId>, uint64_t> firings;
  std::vector<Mishap> mishaps;
};

/// Counts what triggers have done since the server started. Thread-safe.
class Tallies {
 public:
  struct Reading {
    uint64_t fired = 0;
    /// Firings a second, over the last second or two.
    double rate = 0;
    uint64_t failures = 0;
    std::string last_error;
  };

  /// Takes those that the processor has not told of yet. They were for the batch at `batch`.
  void add_firings(reactions::Processor& processor, const Origin& batch = {});
  void add_mishaps(std::span<const Mishap> mishaps);
  [[nodiscard]] Reading read(tables::ObjectId trigger);
  /// Forgets those of `before`'s triggers that `after` lacks.
  void forget_dropped(const tables::Definitions& before, const tables::Definitions& after);

  /// It is written to until it is removed.
  void add_observer(Observation::State& observer);
  void remove_observer(Observation::State& observer);
  [[nodiscard]] bool is_observed(StreamId stream);

 private:
  struct Tally : Reading {
    /// Starts a new period of measuring the rate, if that is due.
    void update_rate();

    Instant period_start = std::chrono::steady_clock::now();
    uint64_t fired_before_period = 0;
  };

  std::mutex mutex_;
  std::map<tables::ObjectId, Tally> tallies_;
  std::vector<Observation::State*> observers_;
};

}  // namespace weir::workflows
