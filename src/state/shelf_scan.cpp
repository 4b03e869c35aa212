#include <algorithm>

#include "state/shelf.hpp"

namespace weir::state {
namespace {

constexpr size_t most_step_keys = 256;
constexpr size_t most_step_bytes = 64 * kib;

std::optional<ByteView> wanted_of(const Chain& chain, const Scan& scan) {
  if (!scan.wants_changes) return chain.at(scan.version);
  return chain.has_changed_since(scan.version) ? std::optional(ByteView()) : std::nullopt;
}

}  // namespace

/// Reads on in `scan.step`, and says whether it stopped short of the end. `scan.rest` is then what
/// follows. For a merge with the disk it also lists the keys that have no value.
bool Shelf::read_memory(Scan& scan, bool is_for_merge, size_t& leading_erased) {
  Batch& batch = is_for_merge ? scan.in_memory : scan.found;
  batch.clear();
  const KeyRange range = scan.step.range();
  Walk<Node> walk(in_order_, range, scan.step.direction);
  for (size_t seen = 0; const Node* node = walk.peek(range); walk.step(), ++seen) {
    if (seen == scan.step_keys || batch.size_bytes() > most_step_bytes) {
      scan.rest.reach(node->key());
      return true;
    }
    const std::optional<ByteView> value = wanted_of(node->chain, scan);
    if (value || is_for_merge) {
      batch.add(node->key(), value);
    } else if (batch.count() == 0) {
      ++leading_erased;
    }
  }
  return false;
}

/// Merges the disk's keys with those from memory, and says the same as `read_memory`.
bool Shelf::read_disk(Scan& scan, size_t& leading_erased) const {
  const auto take = [&](ByteView key, std::optional<ByteView> value) {
    if (value) scan.found.add(key, value);
    if (scan.found.count() == 0) ++leading_erased;
  };
  const Batch& newer = scan.in_memory;
  size_t next = 0;
  size_t seen = 0;
  bool has_stopped = false;
  const size_t hidden =
      commons_.disk.walk(place_, scan.step, [&](ByteView key, const Chain& chain) {
        for (; next < newer.count() && comes_before(newer.key(next), key, scan.step.direction);
             ++next) {
          take(newer.key(next), newer.value(next));
        }
        has_stopped = seen++ == scan.step_keys || scan.found.size_bytes() > most_step_bytes;
        if (has_stopped) {
          scan.rest.reach(key);
        } else if (next == newer.count() || newer.key(next) != key) {
          take(key, wanted_of(chain, scan));
        }
        return !has_stopped;
      });
  for (; !has_stopped && next < newer.count(); ++next) take(newer.key(next), newer.value(next));
  leading_erased += hidden;
  return has_stopped;
}

void Shelf::advance(Scan& scan) {
  const bool is_latest = scan.version == Version::max();
  Stretch& step = scan.step;
  scan.found.clear();
  scan.is_finished = true;
  step.assign(scan.rest.range(), scan.rest.direction);

  std::unique_lock lock(mutex_);
  if (!step.has_end || step.end > end_) step.end = end_;
  step.has_end = true;
  const bool has_leapt = is_latest && gaps_.leap(step);
  if (step.is_empty() || is_dropped_at(scan.version)) return;
  const bool needs_disk = step.least < disk_end_ && step.end > disk_least_;
  size_t leading_erased = 0;
  if (read_memory(scan, needs_disk, leading_erased)) {
    scan.is_finished = false;
    step.stop_at(scan.rest);
  }
  if (needs_disk) {
    lock.unlock();
    if (read_disk(scan, leading_erased)) {
      scan.is_finished = false;
      step.stop_at(scan.rest);
    }
    lock.lock();
  }
  scan.step_keys = std::min(2 * scan.step_keys, most_step_keys);

  const bool is_all_erased = scan.found.count() == 0 && !scan.is_finished;
  if (!is_latest || leading_erased == 0) return;
  if (!has_leapt && !is_all_erased && leading_erased < Gaps::worthwhile_keys) return;
  if (scan.found.count() > 0 && step.direction == Direction::forward) {
    step.end = scan.found.key(0);
  } else if (scan.found.count() > 0) {
    assign_successor(step.least, scan.found.key(0));
  }
  gaps_.add(step.least, step.end);
}

}  // namespace weir::state
