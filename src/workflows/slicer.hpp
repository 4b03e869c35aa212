#pragma once

#include <absl/cleanup/cleanup.h>

#include "workflows/worker.hpp"

namespace weir::workflows {

/// Gathers one runner's inputs into *slices*: many steps, and the positions that they reached, in
/// one commit. It does not wait for durability. Failures are raised, and the owner then calls
/// `rollback`. Not thread-safe.
class Slicer {
 public:
  Slicer(Workshop& workshop, const Caller& caller, state::LaneId home);

  /// A slice under any others throws `Outdated`.
  tables::DefinitionsHandle definitions;
  /// Writes the positions, with a draft that holds the home lane.
  std::function<void(state::Draft&)> before_commit;
  /// Keeps the slice open for longer, and even if somebody waits for a lane.
  bool holds_on = false;

  /// An empty zone is UTC.
  [[nodiscard]] Worker& worker(const std::string& time_zone = {}, size_t place = 0);

  /// Goes on with the open slice if it is the worker's and has these lanes.
  void open(Worker& worker, state::Lanes lanes) {
    if (open_.size() != 1 || open_.front() != &worker || (lanes & ~held_).any())
      reopen(worker, lanes);
  }
  /// Null if no slice is open.
  [[nodiscard]] Worker* current() const { return open_.empty() ? nullptr : open_.front(); }

  /// Runs an input in a slice: again, in another, if it needs more lanes. If what its steps leave
  /// behind is too large, such as an error for each of a million rows, its first steps fail.
  template <typename Input>
  void run(Worker& worker, state::Lanes lanes, const Input& input) {
    const absl::Cleanup lift_doom = [&] { worker.steps().doom.reset(); };
    while (true) {
      open(worker, lanes);
      const Steps::Mark mark = worker.steps().mark();
      try {
        input();
        worker.transaction().draft().settle();
        has_run_ = true;
        return;
      } catch (const state::LanesWanted& wanted) {
        worker.steps().undo(mark);
        lanes |= wanted.lanes | worker.transaction().draft().held();
        commit();
      } catch (const state::DraftTooLarge& excess) {
        if (worker.steps().doom) throw;
        worker.steps().undo(mark);
        worker.steps().doom = sql::translate(excess, {});
        commit();
      } catch (const Halting& halting) {
        worker.steps().undo(mark);
        worker.steps().halt(halting.culprit, halting.failure, halting.origin);
        commit();
      }
    }
  }

  /// How many threads a partitioned workflow has. Each has a range of the lanes.
  [[nodiscard]] size_t crew_size() const { return crew_size_; }
  [[nodiscard]] size_t member_for(state::LaneId lane) const {
    return lane.value * crew_size_ / state::lane_count;
  }
  /// Starts a slice in which each member does its share at once. False if one has thrown, as when
  /// it needed another's lane: nothing has been done then.
  [[nodiscard]] bool run_crew(const std::string& time_zone,
                              const std::function<void(Worker&, size_t member)>& share);

  /// Call it after an input, once the positions count it. It also sets `now()` for the next.
  void commit_if_due();
  /// Throws `Outdated` afterwards if a trigger has halted. Harmless if no slice is open.
  void commit();
  void rollback();

  /// Counts what fires from now on as done for the batch at this place.
  void attribute_to(const Origin& batch);

  [[nodiscard]] uint64_t commit_count() const { return commit_count_; }
  /// That of the last slice that did more than move positions.
  state::Version version;

 private:
  void reopen(Worker& worker, state::Lanes lanes);
  void await_room();
  void begin(Worker& worker, state::Lanes lanes);

  Workshop& workshop_;
  const Caller caller_;
  const state::LaneId home_;
  const size_t crew_size_;
  const size_t max_slice_bytes_;
  std::map<std::pair<std::string, size_t>, std::unique_ptr<Worker>> workers_;
  std::unique_ptr<Executor> crew_threads_;
  std::vector<Worker*> open_;
  state::Lanes held_;
  /// In microseconds since 1970.
  int64_t opened_at_ = 0;
  bool has_run_ = false;
  uint64_t commit_count_ = 0;
  Origin batch_;
};

}  // namespace weir::workflows
