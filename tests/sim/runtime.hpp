#pragma once

#include <map>
#include <vector>

#include "base/runtime.hpp"
#include "sim/random.hpp"

namespace weir::sim {

/// Runs every executor's jobs on the calling thread, interleaved at random, on a virtual clock.
class SimulatedRuntime final : public Runtime {
 public:
  explicit SimulatedRuntime(Random& random) : random_(random) {}

  Instant now() override { return now_; }
  Timestamp wall_time() override;
  uint64_t random() override { return random_.next(); }
  std::unique_ptr<Executor> make_executor(std::string_view name, unsigned threads,
                                          Urgency urgency = Urgency::normal) override;

  /// Runs one job that is due. False if there is none.
  bool step();
  /// Runs all that becomes due within `duration`.
  void run_for(Duration duration);

 protected:
  void wait_for(const std::atomic<bool>& flag) override;

 private:
  class Queue;
  struct Timer {
    Queue* queue;
    Job job;
  };

  Random& random_;
  Instant now_;
  std::vector<Queue*> queues_;
  std::multimap<Instant, Timer> timers_;
};

}  // namespace weir::sim
