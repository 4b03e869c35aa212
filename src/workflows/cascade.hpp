#pragma once

#include <deque>

#include "workflows/steps.hpp"
#include "workflows/survey.hpp"

namespace weir::workflows {

/// Runs the AFTER COMMIT triggers that a step has set off, and those that they set off. Each takes
/// its inputs in order, and waits while a trigger upstream of it has any. Not thread-safe.
class Cascade {
 public:
  Cascade(Steps& steps, Surveys& surveys);

  /// Takes the transaction's follow-ups, and leaves none. A workflow that takes too long or too
  /// much memory is undone, and its first follow-ups fail.
  void run(const Origin& origin) {
    if (!transaction_.followups().empty()) run_queued(origin);
  }

  /// Runs the oldest follow-up in the trigger's backlog, with all that it sets off.
  void run_from_backlog(const Listener& trigger);

  /// Call it when the processor's generation has changed.
  void forget();

  /// How many follow-ups it has left to triggers that are behind. The owner resets it.
  uint64_t echo_count = 0;

 private:
  struct Pending {
    tables::Followup followup;
    unsigned depth = 0;
  };
  /// One trigger, and the inputs that wait for it.
  struct Stage {
    Listener listener;
    std::shared_ptr<const Survey> survey;
    /// Places in `pending_`.
    std::deque<size_t> waiting;
  };

  void run_queued(const Origin& origin);
  void enqueue(unsigned depth);
  [[nodiscard]] Stage* stage_of(tables::ObjectId trigger);
  [[nodiscard]] Stage& next_stage();
  [[nodiscard]] bool is_upstream(Stage& one, const Stage& other);
  [[nodiscard]] size_t size_bytes();
  [[nodiscard]] bool is_held_back(const Stage& stage);
  void take(Stage& stage, const Pending& pending, const Origin& origin);
  void fail(Stage& stage, const tables::Followup& followup, const sql::Failure& failure,
            const Origin& origin);
  void give_up(size_t first_count, const sql::Failure& failure, const Origin& origin);

  Steps& steps_;
  Surveys& surveys_;
  reactions::Processor& processor_;
  tables::Transaction& transaction_;
  const tables::Limits limits_;
  const size_t max_growth_bytes_;
  std::map<tables::ObjectId, Stage> stages_;
  /// Those at which something waits.
  std::vector<Stage*> active_;
  /// The current workflow's, in the order of queueing. All but the first step's lose their rows
  /// once they have run.
  std::vector<Pending> pending_;
  size_t pending_bytes_ = 0;
};

}  // namespace weir::workflows
