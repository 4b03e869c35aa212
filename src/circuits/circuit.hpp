#pragma once

#include "circuits/plan.hpp"

namespace weir::circuits {

/// Runs `work` for each number below `count`, perhaps on several threads, and raises what any does.
using Crew = std::function<void(size_t count, const std::function<void(size_t)>& work)>;

/// A plan at work. A step is any number of pushes, then `finish`, and then `reset`.
class Circuit {
 public:
  struct Setup {
    duckdb::ClientContext& context;
    MemoryBudget& memory;
    /// One for each part. Their number is part of the stored state.
    std::vector<state::Draft*> drafts;
    state::LaneId first_lane;
    /// It uses this and those that follow.
    state::SpaceId first_space;
    /// See `Part`. These are for all parts together.
    size_t usual_bytes = 0;
    size_t max_bytes = 0;
    std::function<void()> poll;
  };

  Circuit(std::shared_ptr<const Plan> plan, const Setup& setup);

  [[nodiscard]] size_t part_count() const { return parts_.size(); }
  [[nodiscard]] Part& part(size_t index) { return parts_[index]; }

  /// Each part may be pushed by a thread of its own.
  void push(size_t part, size_t input, const Batch& batch);
  /// Gives the changes of the result. Unless that only grows and has no key, they are sorted.
  [[nodiscard]] Changes finish(const Crew& crew);
  /// Another step should follow, even with no input.
  [[nodiscard]] bool has_timers_left() const { return has_timers_left_; }
  [[nodiscard]] Faults faults() const;
  [[nodiscard]] size_t held_bytes() const;
  void reset();

  /// How many changes the node has given.
  [[nodiscard]] uint64_t emitted_count(size_t node) const;
  [[nodiscard]] static state::SpaceId space_of(state::SpaceId first, size_t node, size_t map) {
    return state::SpaceId(first.value + node * maps_per_operator + map);
  }
  [[nodiscard]] static state::LaneId lane_of(state::LaneId first, size_t part) {
    return state::LaneId((first.value + part) % state::lane_count);
  }

  Step step;

 private:
  class Result;

  const std::shared_ptr<const Plan> plan_;
  std::deque<Part> parts_;
  /// By node, and then by part. The result's come last.
  std::vector<std::vector<OperatorPointer>> operators_;
  bool has_timers_left_ = false;
};

}  // namespace weir::circuits
