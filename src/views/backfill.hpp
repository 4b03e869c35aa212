#pragma once

#include "views/site.hpp"

namespace weir::views {

/// Feeds a view that is being built with all that its inputs have. Failures are raised, or thrown
/// as a `Mishap`.
class Backfill {
 public:
  Backfill(Site& site, Workbench& bench, RunningView& view);

  /// Takes the tables as the moment has them, and the streams until little of them is left. Nothing
  /// that the streams have as it begins is late.
  void take_history(Moment moment);
  /// Takes exactly the rest, up to a later moment. It closes the windows that `former` has closed,
  /// which may be null.
  void catch_up(const Moment& moment, const RunningView* former);

 private:
  void start_streams();
  void take_scheduled(const Moment& moment);
  /// From the rows at `tables_at_` to those at the moment.
  void take_tables(const Moment& moment);
  /// Gives the bytes that it has read.
  size_t take_streams(const streams::Cut& cut);
  void step(size_t record_count, bool is_interim = true);

  Site& site_;
  Workbench& bench_;
  RunningView& view_;
  Progress progress_;
  std::optional<state::Snapshot> tables_at_;
  std::optional<state::Snapshot> views_at_;
  std::deque<StreamFeed> feeds_;
};

}  // namespace weir::views
