#pragma once

#include <atomic>

#include "workflows/service.hpp"
#include "workflows/survey.hpp"
#include "workflows/tallies.hpp"

namespace weir::workflows {

/// What all the runners of a server share. Thread-safe.
struct Workshop {
  tables::Database& database;
  const Service::Connect connect;
  /// Has every runner look at the definitions, and for halted triggers, again.
  const std::function<void()> replan;
  /// Stirs them if the catalog of streams has changed.
  const std::function<void()> follow_catalog;

  Surveys surveys;
  Tallies tallies;
  std::atomic<bool> is_stopping = false;
  /// How many runners may have something to do. A watch's call can outlive the service.
  const std::shared_ptr<std::atomic<int>> busy_count = std::make_shared<std::atomic<int>>();
};

/// Thrown when what a runner has prepared no longer fits the definitions or the streams. It starts
/// again from the stored positions.
struct Outdated {};

}  // namespace weir::workflows
