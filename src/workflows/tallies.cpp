#include "workflows/tallies.hpp"

namespace weir::workflows {
namespace {

/// Of each kind, for one observer.
constexpr size_t max_observed_entries = 100'000;

}  // namespace

void Tallies::Tally::update_rate() {
  const Instant now = std::chrono::steady_clock::now();
  const std::chrono::duration<double> period = now - period_start;
  if (period < std::chrono::seconds(1)) return;
  rate = static_cast<double>(fired - fired_before_period) / period.count();
  period_start = now;
  fired_before_period = fired;
}

void Tallies::add_firings(reactions::Processor& processor, const Origin& batch) {
  processor.take_firings([this, &batch](tables::ObjectId trigger, uint64_t count) {
    const std::scoped_lock lock(mutex_);
    Tally& tally = tallies_[trigger];
    tally.update_rate();
    tally.fired += count;
    for (Observation::State* observer : observers_) {
      if (observer->stream == batch.stream && observer->firings.size() < max_observed_entries)
        observer->firings[{batch.partition, batch.offset, trigger}] += count;
    }
  });
}

void Tallies::add_mishaps(std::span<const Mishap> mishaps) {
  for (const Mishap& mishap : mishaps) {
    const std::scoped_lock lock(mutex_);
    Tally& tally = tallies_[mishap.listener];
    ++tally.failures;
    tally.last_error = mishap.message;
    for (Observation::State* observer : observers_) {
      if (observer->stream == mishap.origin.stream &&
          observer->mishaps.size() < max_observed_entries) {
        observer->mishaps.push_back(mishap);
      }
    }
  }
}

Tallies::Reading Tallies::read(tables::ObjectId trigger) {
  const std::scoped_lock lock(mutex_);
  const auto found = tallies_.find(trigger);
  if (found == tallies_.end()) return {};
  found->second.update_rate();
  return found->second;
}

void Tallies::forget_dropped(const tables::Definitions& before, const tables::Definitions& after) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, trigger] : before.triggers) {
    if (!after.triggers.contains(id)) tallies_.erase(id);
  }
}

void Tallies::add_observer(Observation::State& observer) {
  const std::scoped_lock lock(mutex_);
  observers_.push_back(&observer);
}

void Tallies::remove_observer(Observation::State& observer) {
  const std::scoped_lock lock(mutex_);
  std::erase(observers_, &observer);
}

bool Tallies::is_observed(StreamId stream) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::contains(observers_, stream, &Observation::State::stream);
}

}  // namespace weir::workflows
