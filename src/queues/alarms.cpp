#include "queues/alarms.hpp"

namespace weir::queues {

void Alarm::set(Instant when, Job job) {
  cancel();
  entry_ = alarms_.entries_.emplace(when, Entry{this, std::move(job)});
  alarms_.arm();
}

void Alarm::cancel() {
  if (entry_) alarms_.entries_.erase(*entry_);
  entry_.reset();
}

Instant Alarm::when() const { return entry_ ? (*entry_)->first : Instant::max(); }

void Alarms::arm() {
  if (entries_.empty() || entries_.begin()->first >= armed_) return;
  armed_ = entries_.begin()->first;
  thread_.post_after(armed_ - runtime_.now(), [this, when = armed_] {
    if (armed_ == when) ring();
  });
}

void Alarms::ring() {
  for (const Instant now = runtime_.now(); !entries_.empty() && entries_.begin()->first <= now;) {
    Entry entry = std::move(entries_.begin()->second);
    entry.alarm->cancel();
    entry.job();
  }
  armed_ = Instant::max();
  arm();
}

}  // namespace weir::queues
