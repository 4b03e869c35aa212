#pragma once

#include "row_writes/publisher.hpp"
#include "views/change_log.hpp"
#include "views/running_view.hpp"

namespace weir::views {

/// Those who follow a view from outside: subscribers, its topic and its triggers. They are told the
/// net changes from one cut to the next, and so see no state that the query never had. Failures are
/// raised.
class Audience {
 public:
  Audience(Workbench& bench, RunningView& view);

  /// Keeps the changes of a step.
  void note(Changes changes);
  [[nodiscard]] bool may_have_untold() const { return may_have_untold_; }
  /// Tells about a step's worth of them. Call it once the view has reached its cut.
  void tell();
  /// Whether telling can change tables or streams.
  [[nodiscard]] bool has_effects() const { return publisher_ || !triggers_.empty(); }

  ChangeLog log;

 private:
  void tell_of_row(Changes changes, row_plans::Reactions* reactions);
  void tell_of(rows::RowView old_row, rows::RowView new_row, row_plans::Reactions* reactions);

  Workbench& bench_;
  RunningView& view_;
  const std::vector<tables::TriggerHandle> triggers_;
  std::optional<row_writes::Publisher> publisher_;
  circuits::Bag untold_;
  bool may_have_untold_ = true;
  rows::Row old_row_;
  rows::Row new_row_;
};

}  // namespace weir::views
