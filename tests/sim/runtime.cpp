#include "sim/runtime.hpp"

#include <algorithm>
#include <deque>

namespace weir::sim {

class SimulatedRuntime::Queue final : public Executor {
 public:
  Queue(SimulatedRuntime& runtime, unsigned threads) : runtime_(runtime), threads_(threads) {
    runtime_.queues_.push_back(this);
  }
  ~Queue() override { stop(); }

  void post(Job job) override { jobs_.push_back(std::move(job)); }

  void post_after(Duration delay, Job job) override {
    if (!is_stopped_) runtime_.timers_.emplace(runtime_.now_ + delay, Timer{this, std::move(job)});
  }

  void stop() override {
    is_stopped_ = true;
    std::erase(runtime_.queues_, this);
    std::erase_if(runtime_.timers_,
                  [this](const auto& timer) { return timer.second.queue == this; });
  }

  /// A job that waits keeps its thread.
  [[nodiscard]] bool has_job() const { return !jobs_.empty() && running_ < threads_; }

  void run_one() {
    const auto chosen = jobs_.begin() + runtime_.random_.below(std::min(threads_, jobs_.size()));
    Job job = std::move(*chosen);
    jobs_.erase(chosen);
    ++running_;
    job();
    --running_;
  }

 private:
  SimulatedRuntime& runtime_;
  const size_t threads_;
  std::deque<Job> jobs_;
  size_t running_ = 0;
  bool is_stopped_ = false;
};

Timestamp SimulatedRuntime::wall_time() {
  constexpr Timestamp start(1'800'000'000'000);
  return start + std::chrono::duration_cast<std::chrono::milliseconds>(now_ - Instant()).count();
}

std::unique_ptr<Executor> SimulatedRuntime::make_executor(std::string_view /*name*/,
                                                          unsigned threads, Urgency /*urgency*/) {
  return std::make_unique<Queue>(*this, threads);
}

bool SimulatedRuntime::step() {
  while (!timers_.empty() && timers_.begin()->first <= now_) {
    Timer timer = std::move(timers_.extract(timers_.begin()).mapped());
    timer.queue->post(std::move(timer.job));
  }
  const auto busy_count = std::ranges::count_if(queues_, &Queue::has_job);
  if (busy_count == 0) return false;
  now_ += std::chrono::microseconds(random_.below(100));
  uint64_t skipped = random_.below(busy_count);
  (*std::ranges::find_if(queues_, [&](Queue* queue) {
    return queue->has_job() && skipped-- == 0;
  }))->run_one();
  return true;
}

void SimulatedRuntime::run_for(Duration duration) {
  const Instant end = now_ + duration;
  while (now_ < end) {
    if (!step()) now_ = timers_.empty() ? end : std::min(end, timers_.begin()->first);
  }
}

void SimulatedRuntime::wait_for(const std::atomic<bool>& flag) {
  const Instant hung = now_ + std::chrono::hours(1);
  while (!flag) {
    if (step()) continue;
    WEIR_ASSERT(!timers_.empty() && now_ < hung);
    now_ = timers_.begin()->first;
  }
}

}  // namespace weir::sim
