#include "dialect/priority.hpp"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <future>

#include "dialect/duckdb_errors.hpp"

namespace weir::sql {
namespace {

/// Against a busy thread of ingest, a query then gets a tenth of a core.
constexpr int query_niceness = 10;
/// Starting a thread costs a few hundredths of this.
constexpr auto full_priority_time = std::chrono::milliseconds(1);

thread_local bool has_low_priority = false;

}  // namespace

void at_low_priority(const std::function<void()>& work) {
  if (has_low_priority) return work();
  std::async(std::launch::async, [&] {
    ::pthread_setname_np(::pthread_self(), "weir-query");
    // On Linux this is of the thread alone, and lowering it cannot fail.
    [[maybe_unused]] const int niceness = ::nice(query_niceness);
    has_low_priority = true;
    work();
  }).get();
}

Outcome<void> repeat_politely(const std::function<Outcome<bool>()>& step) {
  const auto handover = std::chrono::steady_clock::now() + full_priority_time;
  Outcome<bool> goes_on = true;
  const auto repeat = [&](auto is_in_time) {
    while (goes_on.value_or(false) && is_in_time()) goes_on = step();
  };
  repeat([&] { return std::chrono::steady_clock::now() < handover; });
  if (goes_on.value_or(false)) {
    WEIR_TRY(catching([&] { at_low_priority([&] { repeat([] { return true; }); }); }));
  }
  WEIR_TRY(goes_on);
  return {};
}

}  // namespace weir::sql
