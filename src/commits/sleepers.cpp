#include "commits/sleepers.hpp"

#include <absl/container/inlined_vector.h>
#include <semaphore.h>

namespace weir::commits {
namespace {

/// `Runtime::await` waits on an atomic flag, which yields several times and is woken with its
/// neighbours. With many committers that is a third of a commit's cost.
void sleep_until_called(Runtime& runtime, const auto& start) {
  if (&runtime != &system_runtime()) return static_cast<void>(runtime.await<bool>(start));
  sem_t called;
  ::sem_init(&called, 0, 0);
  start([&called](bool) { ::sem_post(&called); });
  // Only a signal makes it fail.
  while (::sem_wait(&called) != 0) continue;
  ::sem_destroy(&called);
}

}  // namespace

bool Sleepers::wait(uint64_t ticket, const Predicate& is_over, const Predicate& gives_up) {
  for (bool is_first = true; !is_over(); is_first = false) {
    if (!is_first && gives_up && gives_up()) return false;
    sleep_until_called(runtime_, [&](Callback<bool> wake) {
      const std::scoped_lock lock(mutex_);
      if (is_over()) return wake(true);
      sleepers_.push_back({ticket, std::move(wake)});
      tick_later();
    });
  }
  return true;
}

template <typename Chooses>
void Sleepers::wake_if(const Chooses& chooses) {
  absl::InlinedVector<Callback<bool>, 32> woken;
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(sleepers_, [&](Sleeper& sleeper) {
      if (!chooses(sleeper)) return false;
      woken.push_back(std::move(sleeper.wake));
      return true;
    });
  }
  for (Callback<bool>& wake : woken) wake(true);
}

void Sleepers::wake(uint64_t least_ticket, uint64_t greatest_ticket) {
  wake_if([&](const Sleeper& sleeper) {
    return least_ticket <= sleeper.ticket && sleeper.ticket <= greatest_ticket;
  });
}

void Sleepers::tick_later() {
  constexpr auto tick_interval = std::chrono::milliseconds(20);
  if (std::exchange(is_ticking_, true)) return;
  timers_.post_after(tick_interval, [self = shared_from_this()] {
    self->wake_if([](Sleeper& sleeper) { return std::exchange(sleeper.has_seen_tick, true); });
    const std::scoped_lock lock(self->mutex_);
    self->is_ticking_ = false;
    if (!self->sleepers_.empty()) self->tick_later();
  });
}

}  // namespace weir::commits
