#pragma once

#include <map>

#include "base/runtime.hpp"

namespace weir::queues {

/// Timers that cost nothing once cancelled, which an executor's own cannot be. Not thread-safe:
/// the executor's one thread owns them, and they must outlive its last job.
class Alarms {
  struct Entry;
  using Entries = std::multimap<Instant, Entry>;

 public:
  /// Cancelled on destruction.
  class Alarm {
   public:
    explicit Alarm(Alarms& alarms) : alarms_(alarms) {}
    Alarm(const Alarm&) = delete;
    Alarm& operator=(const Alarm&) = delete;
    ~Alarm() { cancel(); }

    /// Replaces what was set.
    void set(Instant when, Job job);
    void cancel();
    /// The end of time if it is not set.
    [[nodiscard]] Instant when() const;

   private:
    Alarms& alarms_;
    std::optional<Entries::iterator> entry_;
  };

  Alarms(Runtime& runtime, Executor& thread) : runtime_(runtime), thread_(thread) {}

 private:
  struct Entry {
    Alarm* alarm;
    Job job;
  };

  void arm();
  void ring();

  Runtime& runtime_;
  Executor& thread_;
  Entries entries_;
  /// When the executor's earliest timer is due.
  Instant armed_ = Instant::max();
};

using Alarm = Alarms::Alarm;

}  // namespace weir::queues
