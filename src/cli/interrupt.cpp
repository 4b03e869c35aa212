#include "cli/interrupt.hpp"

#include <atomic>
#include <csignal>

namespace weir::cli {
namespace {

std::atomic<bool> interrupted;

void on_signal(int number) {
  if (!interrupted.exchange(true)) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void catch_interrupts(std::initializer_list<int> signals) {
  struct sigaction action{};
  action.sa_handler = on_signal;
  for (const int number : signals) sigaction(number, &action, nullptr);
}

bool is_interrupted() { return interrupted; }

void clear_interrupt() { interrupted = false; }

}  // namespace weir::cli
