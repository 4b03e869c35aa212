#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/runtime.hpp"

namespace weir::commits {

/// Blocks threads, each under a ticket, until it is woken or gives up. One timer has them all look
/// for a cancellation, so a short wait sets none. Thread-safe. It is held by a `shared_ptr`.
class Sleepers : public std::enable_shared_from_this<Sleepers> {
 public:
  using Predicate = std::function<bool()>;

  /// `timers` must be there for as long as anybody waits.
  Sleepers(Runtime& runtime, Executor& timers) : runtime_(runtime), timers_(timers) {}

  /// False if it gave up first. Whoever makes `is_over` true must then wake the ticket.
  [[nodiscard]] bool wait(uint64_t ticket, const Predicate& is_over, const Predicate& gives_up);
  /// Both ends are included.
  void wake(uint64_t least_ticket, uint64_t greatest_ticket);

  /// As `Runtime::await` of a `Result`, but it fails as `unavailable` if it gives up.
  template <typename T, typename Start>
  [[nodiscard]] Result<T> await(const Start& start, const Predicate& gives_up) {
    struct Slot {
      Result<T> outcome;
      std::atomic<bool> is_filled;
    };
    const auto slot = std::make_shared<Slot>();
    const auto ticket = reinterpret_cast<uintptr_t>(slot.get());
    start(Callback<Result<T>>([self = shared_from_this(), slot, ticket](Result<T> outcome) {
      slot->outcome = std::move(outcome);
      slot->is_filled = true;
      self->wake(ticket, ticket);
    }));
    if (wait(ticket, [&] { return slot->is_filled.load(); }, gives_up))
      return std::move(slot->outcome);
    return fail(ErrorCode::unavailable, "the wait was cancelled, or the server is stopping");
  }

 private:
  struct Sleeper {
    uint64_t ticket;
    Callback<bool> wake;
    bool has_seen_tick = false;
  };

  /// `mutex_` must be held.
  void tick_later();
  template <typename Chooses>
  void wake_if(const Chooses& chooses);

  Runtime& runtime_;
  Executor& timers_;
  std::mutex mutex_;
  std::vector<Sleeper> sleepers_;
  bool is_ticking_ = false;
};

}  // namespace weir::commits
