#include "views/event_time.hpp"

namespace weir::views {

void fit_partitions(Ledger::Input& input, size_t count) {
  if (input.heard.size() >= count) return;
  input.starts.resize(count);
  input.latest.resize(count, circuits::no_time);
  input.heard.resize(count, wall_microseconds());
}

void advance_watermark(Ledger::Input& input, const View::Watermark& rule, bool is_caught_up,
                       int64_t earliest) {
  const int64_t now = wall_microseconds();
  std::optional<int64_t> least;
  int64_t quiet_time = INT64_MAX;
  for (size_t partition = 0; partition < input.positions.size(); ++partition) {
    const int64_t quiet = now - std::max(input.heard[partition], earliest);
    quiet_time = std::min(quiet_time, quiet);
    const bool is_idle = is_caught_up && input.positions[partition].undecided.empty() &&
                         quiet >= rule.idle_time.count();
    if (!is_idle) least = std::min(least.value_or(INT64_MAX), input.latest[partition]);
  }
  const int64_t reached = least.value_or(std::ranges::max(input.latest));
  if (reached == circuits::no_time) return;
  input.watermark = std::max(
      input.watermark, circuits::shifted(reached, (least ? 0 : quiet_time) - rule.delay.count()));
}

}  // namespace weir::views
