#pragma once

#include <functional>

#include "dialect/failure.hpp"

/// Keeps queries from delaying ingest. A thread cannot take its priority back, so a session's own
/// thread, which also commits, keeps its priority and hands long work to one that has less.
namespace weir::sql {

/// Runs `work` on a thread of low priority and waits for it. Threads that it starts inherit that.
void at_low_priority(const std::function<void()>& work);

/// Calls `step` until it fails or gives false: here for a moment, and then at low priority.
[[nodiscard]] Outcome<void> repeat_politely(const std::function<Outcome<bool>()>& step);

}  // namespace weir::sql
