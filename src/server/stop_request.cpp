#include "server/stop_request.hpp"

#include <unistd.h>

#include <csignal>
#include <initializer_list>

namespace weir::server {
namespace {

/// Wakes the waiting thread after a failure.
constexpr int wake_signal = SIGUSR1;

sigset_t change_mask(int how, std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : signals) sigaddset(&set, number);
  pthread_sigmask(how, &set, nullptr);
  return set;
}

sigset_t block_stop_signals() { return change_mask(SIG_BLOCK, {SIGTERM, SIGINT, wake_signal}); }

}  // namespace

StopRequest::StopRequest() { block_stop_signals(); }

void StopRequest::report(const Error& failure) {
  const std::lock_guard lock(mutex_);
  if (outcome_) outcome_ = std::unexpected(failure);
  kill(getpid(), wake_signal);
}

void StopRequest::wait() {
  const sigset_t awaited = block_stop_signals();
  for (int received = wake_signal; received == wake_signal && outcome();) {
    sigwait(&awaited, &received);
  }
  change_mask(SIG_UNBLOCK, {SIGTERM, SIGINT});
}

Status StopRequest::outcome() const {
  const std::lock_guard lock(mutex_);
  return outcome_;
}

}  // namespace weir::server
