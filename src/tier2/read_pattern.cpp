#include "tier2/read_pattern.hpp"

#include <algorithm>

namespace weir::tier2 {
namespace {

/// Past this, a table starts afresh, which costs its readers a few round trips.
constexpr size_t max_remembered = 16 * kib;
/// A reader that takes less of a range is picking, as a walk of an index does.
constexpr size_t dense_bytes = Range::large_bytes / 8;
constexpr unsigned max_small_misses = 2;

}  // namespace

std::vector<Range> ReadPattern::note_read(const std::string& name, uint64_t position,
                                          size_t bytes) {
  Range range = Range::around(name, position + bytes - 1, Range::large_bytes);
  Activity& activity = activity_in(range);
  const auto passes = [&] {
    return (activity.read_bytes + Range::large_bytes - dense_bytes) / Range::large_bytes;
  };
  const uint64_t passes_before = passes();
  activity.read_bytes += std::min<uint64_t>(bytes, position + bytes - range.position);
  if (passes() == passes_before || !successor_(name)) return {};

  const size_t ahead_bytes = std::max(std::exchange(activity.ahead_bytes, 0), Range::large_bytes);
  std::vector<Range> ahead;
  while (ahead.size() * Range::large_bytes < ahead_bytes) {
    const std::optional<Range> next = after(range);
    if (!next) break;
    range = ahead.emplace_back(*next);
    activity_in(range) = {.ahead_bytes = std::min(2 * ahead_bytes, max_ahead_bytes_)};
  }
  return ahead;
}

Range ReadPattern::note_miss(const std::string& name, uint64_t position, size_t bytes) {
  Range large = Range::around(name, position, Range::large_bytes);
  Activity& activity = activity_in(large);
  const bool is_picking = bytes <= Range::small_bytes / 2 && activity.ahead_bytes == 0 &&
                          ++activity.misses <= max_small_misses;
  if (is_picking) return Range::around(name, position, Range::small_bytes);
  activity.misses = 0;
  return large;
}

void ReadPattern::note_end(const std::string& name, uint64_t end) {
  if (ends_.size() >= max_remembered) ends_.clear();
  uint64_t& known = ends_.try_emplace(name, end).first->second;
  known = std::min(known, end);
}

bool ReadPattern::is_past_end(const Range& range) const {
  const auto found = ends_.find(range.name);
  return found != ends_.end() && range.position >= found->second;
}

auto ReadPattern::activity_in(const Range& range) -> Activity& {
  if (activities_.size() >= max_remembered) activities_.clear();
  return activities_[{range.position, range.name}];
}

std::optional<Range> ReadPattern::after(const Range& range) const {
  Range next{range.end(), range.bytes, range.name};
  if (!is_past_end(next)) return next;
  std::optional<std::string> successor = successor_(range.name);
  if (!successor) return std::nullopt;
  next = {0, range.bytes, std::move(*successor)};
  if (is_past_end(next)) return std::nullopt;
  return next;
}

}  // namespace weir::tier2
